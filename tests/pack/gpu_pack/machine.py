"""Finds NVIDIA's libraries where a GPU machine keeps them off the loader's path."""

import ctypes
import os
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

OPENCL_DRIVER = "libnvidia-opencl.so.1"
# Where container runtimes mount the driver.
MOUNTED_DRIVER = Path("/usr/local/nvidia/lib64")


def wheel_folders() -> list[Path]:
    """PyTorch's wheels keep cuBLAS, cuDNN, NCCL and NVRTC in nvidia/<package>/lib."""
    package = find_spec("nvidia")
    roots = package.submodule_search_locations if package else None
    return [folder for root in roots or [] for folder in sorted(Path(root).glob("*/lib"))]


def opencl_driver() -> str | None:
    for file in (OPENCL_DRIVER, str(MOUNTED_DRIVER / OPENCL_DRIVER)):
        with suppress(OSError):
            ctypes.CDLL(file)
            return file
    return None


def environment_for_weft(scratch: Path) -> dict[str, str]:
    """What the user has set comes first."""
    environment = dict(os.environ)
    folders = [environment.get("LD_LIBRARY_PATH", ""), *wheel_folders(), MOUNTED_DRIVER]
    environment["LD_LIBRARY_PATH"] = os.pathsep.join(str(each) for each in folders if each)
    # Containers often have the driver without the file that names it to the OpenCL loader.
    if "OCL_ICD_VENDORS" not in environment and (driver := opencl_driver()):
        vendors = scratch / "vendors"
        vendors.mkdir()
        (vendors / "nvidia.icd").write_text(f"{driver}\n")
        environment["OCL_ICD_VENDORS"] = str(vendors)
    return environment
