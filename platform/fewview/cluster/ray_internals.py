"""Every use of a name that Ray keeps private. A test fails when a new Ray lacks one of them."""

from contextlib import AbstractContextManager
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch

NAMES = {
    "dashboard": "ray._private.node.Node.start_api_server",
    "autoscaler": "ray._private.node.Node.start_monitor",
    "graceful_stop": "ray._private.node.Node.kill_all_processes",
    "error_printer": "ray._private.worker.listen_error_messages",
    "sigint_handler": "ray.train.torch.TorchTrainer._register_sigint_handler",
    "all_interfaces": "ray._private.ray_constants.ENABLE_RAY_CLUSTER",
    "setup_hook_variable": "ray._private.ray_constants.WORKER_PROCESS_SETUP_HOOK_ENV_VAR",
    "forget_token": "ray._private.authentication_test_utils.reset_auth_token_state",
}
TEMP_DIR = "_temp_dir"
"""A keyword of `ray.init`."""
WRAPPED_ERROR = "_base_exc"
"""Where Ray Train keeps the exception that a worker raised."""


def internal(name: str) -> Any:
    return resolve_name(NAMES[name])


def without(name: str) -> AbstractContextManager[Any]:
    """Turn off one of Ray's functions or switches inside the block."""
    return patch(NAMES[name]) if callable(internal(name)) else patch(NAMES[name], False)
