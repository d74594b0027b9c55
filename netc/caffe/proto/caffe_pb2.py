"""The messages of netc's schema, which has Caffe's fields and those of its forks."""

import google.protobuf.text_format  # noqa: F401  (old protobuf did this, and programs rely on it)

from netc.proto.schema import *  # noqa: F403
