"""Lamina's further layers in PyTorch, by family.

A builder takes a layer's description and an example of each input. It returns the module that owns the parameters,
if any, and the function. All tensors are channels-last. A function with further outputs returns a dict of them by
name, with the result under "".
"""

from collections.abc import Callable
from typing import Any

Spec = dict[str, Any]
Built = tuple[Any, Callable[..., Any]]
Builder = Callable[..., Built]
