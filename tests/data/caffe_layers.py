"""Data layers as text, and the batches that they give."""

import numpy as np

import netc
from netc.data.caffe import Feed


def layer(kind, settings, top="data"):
    label = top.replace("data", "label")
    return f'layer {{ name: "{top}" type: "{kind}" top: "{top}" top: "{label}" {settings} }}\n'


def database_layer(more="", backend="LMDB", source="db", batch=4, top="data"):
    return layer(
        "Data", f'data_param {{ source: "{source}" backend: {backend} batch_size: {batch} }} {more}', top
    )


def list_layer(more="", transform="", batch=2, top="data"):
    settings = f'image_data_param {{ source: "list.txt" batch_size: {batch} {more} }}'
    return layer("ImageData", f"{settings} transform_param {{ {transform} }}", top)


def hdf5_layer(more=""):
    return layer("HDF5Data", f'hdf5_data_param {{ source: "files.txt" batch_size: 4 {more} }}')


def read(net, batches=1, phase="test", **options):
    feed = Feed(netc.load(net.encode(), phase=phase).model, **options)
    runs = [feed.next({}) for _ in range(batches)]
    return {name: np.concatenate([run[name] for run in runs]) for name in runs[0]}
