"""The messages of netc's schema, which has Caffe's fields and those of its forks."""

from netc.proto.schema import *  # noqa: F403
