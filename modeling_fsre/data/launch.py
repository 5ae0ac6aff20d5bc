"""Settings for a process that `accelerate launch` started."""

import os
from typing import Any

import psutil
import torch


def use_idle_cores(state: Any) -> None:
    """Share a CPU's cores among the machine's processes. The launcher's default gives each a single thread."""
    launched = "ACCELERATE_MIXED_PRECISION" in os.environ
    if launched and state.device.type == "cpu" and torch.get_num_threads() == 1:
        allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        cores = min(allowed, psutil.cpu_count(logical=False) or allowed)
        torch.set_num_threads(max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1))))
