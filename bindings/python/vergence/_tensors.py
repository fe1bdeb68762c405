"""What the engine needs from torch and CuPy: the current stream, new tensors, and DLPack capsules."""

import sys
from typing import Any


class Torch:
    def __init__(self, tensor: Any) -> None:
        self._torch = sys.modules["torch"]
        self._device = tensor.device
        self.gpu: int = tensor.device.index
        # The public call builds a stream object, which takes several microseconds.
        raw = getattr(self._torch._C, "_cuda_getCurrentRawStream", None)
        self.stream: int = raw(self.gpu) if raw else self._torch.cuda.current_stream(self.gpu).cuda_stream

    def empty(self, shape: tuple[int, ...], dtype: str) -> Any:
        return self._torch.empty(shape, dtype=getattr(self._torch, dtype), device=self._device)

    def capsule(self, tensor: Any) -> object:
        # The work goes on torch's own stream, so `__dlpack__`'s slower handshake is not needed.
        return self._torch.to_dlpack(tensor)


class CuPy:
    def __init__(self, tensor: Any) -> None:
        self._cupy = sys.modules["cupy"]
        self._device = tensor.device
        self.gpu: int = tensor.device.id
        self.stream: int = self._cupy.cuda.get_current_stream(self.gpu).ptr

    def empty(self, shape: tuple[int, ...], dtype: str) -> Any:
        with self._device:
            return self._cupy.empty(shape, dtype)

    def capsule(self, tensor: Any) -> object:
        return tensor.__dlpack__(stream=-1)


def library_of(tensor: Any) -> Torch | CuPy | None:
    """The library that owns a CUDA tensor, or None for anything on the host."""
    if getattr(tensor, "is_cuda", False):
        return Torch(tensor)
    cupy = sys.modules.get("cupy")
    return CuPy(tensor) if cupy and isinstance(tensor, cupy.ndarray) else None
