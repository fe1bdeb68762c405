"""Stand-ins for OpenCV's StereoSGBM and StereoBM."""

import warnings
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import numpy.typing as npt

from ._engine import Engine

_SCALE = 16
_FORMATS = {3: "bgr8", 4: "bgra8"}


class UnhonoredParameterWarning(UserWarning):
    """A parameter of OpenCV's has no counterpart here, and is ignored."""


class _Matcher:
    """Each parameter `fooBar` has OpenCV's `setFooBar` and `getFooBar`."""

    DISP_SCALE = _SCALE
    _DEFAULTS: ClassVar[dict[str, int]]
    _UNHONORED: ClassVar[dict[str, str]]

    def __init__(self, **parameters: int) -> None:
        self._parameters = dict(self._DEFAULTS)
        self._engine: tuple[object, Engine] | None = None
        for name, value in parameters.items():
            self._set(name, value, stacklevel=4)

    def _set(self, name: str, value: int, stacklevel: int = 3) -> None:
        if name in self._UNHONORED and value != self._DEFAULTS[name]:
            message = f"{name}={value} is ignored: {self._UNHONORED[name]}"
            warnings.warn(message, UnhonoredParameterWarning, stacklevel=stacklevel)
        self._parameters[name], self._engine = int(value), None

    def __getattr__(self, method: str) -> Callable[..., Any]:
        for name in self._DEFAULTS:
            if method[3:] == name[0].upper() + name[1:]:
                if method.startswith("get"):
                    return lambda name=name: self._parameters[name]
                if method.startswith("set"):
                    return lambda value, name=name: self._set(name, value)
        raise AttributeError(f"{type(self).__name__} has no {method}")

    def _settings(self) -> dict[str, Any]:
        raise NotImplementedError

    def _filters(self, speckle_step_px: float) -> dict[str, Any]:
        """A value of 0 or less leaves a filter to the preset."""
        filters = {
            "left_right_px": self._parameters["disp12MaxDiff"],
            "speckle_pixels": self._parameters["speckleWindowSize"],
            "speckle_step_px": speckle_step_px,
        }
        return {name: value for name, value in filters.items() if value > 0}

    def compute(self, left: npt.ArrayLike, right: npt.ArrayLike) -> npt.NDArray[np.int16]:
        """Disparity times 16, and `(minDisparity - 1) * 16` where it is missing. Color is BGR."""
        left = np.asarray(left)
        lowest, kind = self._parameters["minDisparity"], (left.shape, left.dtype)
        if self._engine is None or self._engine[0] != kind:
            settings = self._settings()
            if max(1 - lowest, lowest + settings["disparities"]) * _SCALE > 1 << 15:
                raise ValueError("disparities beyond 2047 do not fit OpenCV's int16; use vergence.Engine")
            format = _FORMATS.get(left.shape[2]) if left.ndim == 3 else None
            self._engine = kind, Engine(format=format, min_disparity=lowest, **settings)
        results = self._engine[1].process(left, right)
        for message in results.warnings.values():
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        disparity = np.nan_to_num(np.asarray(results.disparity), posinf=lowest - 1)
        fixed: npt.NDArray[np.int16] = np.rint(disparity * _SCALE).astype(np.int16)
        return fixed


_COMMON = {"minDisparity": 0, "disp12MaxDiff": 0, "speckleWindowSize": 0, "speckleRange": 0}


class StereoSGBM(_Matcher):
    """The SGM matcher behind the interface of `cv2.StereoSGBM`. `mode` chooses the preset."""

    MODE_SGBM, MODE_HH, MODE_SGBM_3WAY, MODE_HH4 = range(4)
    _PRESETS: ClassVar = {
        MODE_SGBM: "balanced",
        MODE_HH: "accurate",
        MODE_SGBM_3WAY: "fast",
        MODE_HH4: "balanced",
    }
    _DEFAULTS: ClassVar = {
        **_COMMON,
        **{
            "numDisparities": 16,
            "blockSize": 3,
            "P1": 0,
            "P2": 0,
            "preFilterCap": 0,
            "uniquenessRatio": 0,
            "mode": 0,
        },
    }
    _UNHONORED: ClassVar = {
        "blockSize": "the census window is fixed",
        "preFilterCap": "census costs need no prefilter",
        "P1": "census costs have another scale; see sgm.step_penalty of vergence.Engine",
        "P2": "census costs have another scale; see sgm.jump_penalty of vergence.Engine",
    }

    @classmethod
    def create(
        cls,
        minDisparity: int = 0,
        numDisparities: int = 16,
        blockSize: int = 3,
        P1: int = 0,
        P2: int = 0,
        disp12MaxDiff: int = 0,
        preFilterCap: int = 0,
        uniquenessRatio: int = 0,
        speckleWindowSize: int = 0,
        speckleRange: int = 0,
        mode: int = 0,
    ) -> "StereoSGBM":
        return cls(**{name: value for name, value in locals().items() if name in cls._DEFAULTS})

    def _settings(self) -> dict[str, Any]:
        given = self._parameters
        if given["mode"] not in self._PRESETS:
            raise ValueError(f"mode is {given['mode']}; give one of OpenCV's four, from 0 to 3")
        return {
            "matcher": "sgm",
            "preset": self._PRESETS[given["mode"]],
            "disparities": given["numDisparities"],
            "sgm": {"uniqueness_percent": given["uniquenessRatio"] if given["uniquenessRatio"] > 0 else None},
            "filter": self._filters(given["speckleRange"]),
        }


class StereoBM(_Matcher):
    """The SSD matcher behind the interface of `cv2.StereoBM`."""

    _DEFAULTS: ClassVar = {
        **_COMMON,
        **{"numDisparities": 64, "blockSize": 21, "preFilterCap": 31, "uniquenessRatio": 15},
        **{"preFilterType": 1, "preFilterSize": 9, "textureThreshold": 10, "smallerBlockSize": 0},
    }
    _UNHONORED: ClassVar = {
        "preFilterType": "the prefilter is always Sobel",
        "preFilterSize": "the prefilter is always 3x3",
        "textureThreshold": "texture is measured another way; see ssd.texture of vergence.Engine",
        "smallerBlockSize": "there is one window",
    }

    @classmethod
    def create(cls, numDisparities: int = 0, blockSize: int = 21) -> "StereoBM":
        return cls(numDisparities=numDisparities or cls._DEFAULTS["numDisparities"], blockSize=blockSize)

    def _settings(self) -> dict[str, Any]:
        given = self._parameters
        return {
            "matcher": "ssd",
            "preset": "fast",
            "disparities": given["numDisparities"],
            "ssd": {
                "window_px": given["blockSize"],
                "prefilter_cap": given["preFilterCap"],
                "uniqueness_percent": given["uniquenessRatio"],
            },
            # Unlike StereoSGBM, StereoBM takes this range in its fixed-point units.
            "filter": self._filters(given["speckleRange"] / _SCALE),
        }
