"""Compiles a .cu file of this folder for a device, and calls its functions on tensors."""

import ctypes
import functools
import subprocess
import tempfile
from pathlib import Path

import torch
from torch import Tensor

COMPILERS = {
    "cuda": "nvcc -O3 -arch=native --use_fast_math --extended-lambda -shared -Xcompiler -fPIC",
    "cpu": "g++ -O1 -shared -fPIC -x c++",
}


@functools.cache
def library(source: str, device: str) -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        built = f"{folder}/{Path(source).stem}.so"
        subprocess.run([*COMPILERS[device].split(), Path(__file__).parent / source, "-o", built], check=True)
        return ctypes.CDLL(built)


def call(source: str, name: str, tensors: list[Tensor], *numbers: int) -> None:
    """The function takes a stream, the tensors' addresses and the numbers, and returns CUDA's error code."""
    assert all(tensor.is_contiguous() for tensor in tensors)
    device = tensors[0].device.type
    stream = torch.cuda.current_stream().cuda_stream if device == "cuda" else 0
    addresses = map(ctypes.c_void_p, [stream, *(tensor.data_ptr() for tensor in tensors)])
    if error := library(source, device)[name](*addresses, *numbers):
        raise RuntimeError(f"{name} of {source} failed with CUDA error {error}")
