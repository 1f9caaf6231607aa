"""A plugin is a function: its keyword-only parameters are its options, its docstring its help."""

import inspect
import sys
from annotationlib import Format, ForwardRef
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, create_model

from benchbox.contracts.hooks import Kind, about
from benchbox.registry.fingerprints import Fingerprint, compute_fingerprint, read_source
from benchbox.registry.import_paths import import_from_directory
from benchbox.runtime.hashing import hash_object, hash_values

#: Options that the core gives to every plugin of a kind, and does not pass to the function.
CORE_OPTIONS = {
    "reranker": [
        inspect.Parameter(
            "candidates",
            inspect.Parameter.KEYWORD_ONLY,
            default=100,
            annotation=Annotated[int, Field(ge=1, le=10_000)],
        )
    ]
}


@dataclass(frozen=True)
class PluginFile:
    """A suite's own plugin file. It carries its source, so that every worker runs the same code."""

    path: Path
    source: str


@dataclass(frozen=True)
class Plugin:
    kind: Kind
    name: str
    function: Callable[..., Any]
    origin: str
    #: The module whose hook returned it, as a name or a file. None for a function in a dict suite.
    module: str | PluginFile | None = None

    @classmethod
    def wrap(cls, kind: Kind, function: Callable[..., Any]) -> Plugin:
        name = getattr(_unwrap(function), "__name__", type(function).__name__)
        return cls(kind, name.strip("<>"), function, "Python")

    @property
    def about(self) -> about:
        metadata: about = getattr(self.function, "benchbox_about", None) or about()
        return metadata

    @property
    def help(self) -> str:
        return inspect.getdoc(_unwrap(self.function)) or ""

    @cached_property
    def identity(self) -> str:
        """Names are unique among registered plugins, but not among functions and frames."""
        return self.name if self.module else hash_object(self.function)

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        signature = inspect.signature(self.function, annotation_format=Format.FORWARDREF)
        return dict(signature.parameters)

    @property
    def options(self) -> dict[str, inspect.Parameter]:
        parameters = [*self.parameters.values(), *CORE_OPTIONS.get(self.kind, ())]
        return {p.name: p for p in parameters if p.kind is p.KEYWORD_ONLY}

    @property
    def accepts_any_option(self) -> bool:
        return any(p.kind is p.VAR_KEYWORD for p in self.parameters.values())

    @property
    def features_parameter(self) -> inspect.Parameter | None:
        return self.input_parameters.get("features")

    @property
    def input_parameters(self) -> dict[Kind, inspect.Parameter]:
        """The later positional parameters that are named after the kind of plugin they receive."""
        positional = [p for p in self.parameters.values() if p.kind is not p.KEYWORD_ONLY][1:]
        kinds: list[Kind] = ["features", "groups"]
        return {kind: p for p in positional for kind in kinds if p.name == kind}

    @property
    def scores_cold_items(self) -> bool:
        declared = self.about.scores_cold_items
        return bool(self.features_parameter) if declared is None else declared

    @cached_property
    def schema(self) -> type[BaseModel]:
        # Fields have aliases, since an option may be called `copy` or `json`.
        fields: dict[str, Any] = {
            f"option_{name}": (
                self._get_type(option),
                Field(... if option.default is option.empty else option.default, alias=name),
            )
            for name, option in self.options.items()
        }
        config = ConfigDict(
            extra="allow" if self.accepts_any_option else "forbid",
            allow_inf_nan=False,
            arbitrary_types_allowed=True,
        )
        return create_model(self.name, __config__=config, **fields)

    @cached_property
    def fingerprint(self) -> Fingerprint:
        function = _unwrap(self.function)
        modules = [getattr(function, "__module__", "")]
        # A partial or a closure also depends on the module that created it.
        is_wrapped = function is not self.function or getattr(function, "__closure__", None)
        if self.module and (is_wrapped or isinstance(self.module, PluginFile)):
            modules.append(self.module)
        name = "" if is_wrapped else getattr(function, "__qualname__", "")
        parts = [_fingerprint_module(module, name) for module in modules]
        libraries = {name: version for part in parts for name, version in part.libraries.items()}
        code = hash_values(self.identity, [part.code for part in parts])
        definition = hash_values(self.identity, [part.definition for part in parts])
        sources = parts[-1].sources if isinstance(self.module, PluginFile) else ()
        return Fingerprint(code, libraries, definition, sources)

    def _get_type(self, option: inspect.Parameter) -> Any:
        annotation = option.annotation
        if annotation is option.empty:
            by_default = {bool: bool, int: int | float, float: float, str: str}
            return by_default.get(type(option.default), Any)
        if isinstance(annotation, str):
            scope = getattr(_unwrap(self.function), "__globals__", {})
            annotation = ForwardRef(annotation).evaluate(globals=scope, format=Format.FORWARDREF)
        return Any if isinstance(annotation, ForwardRef) else annotation


def _unwrap(function: Any) -> Any:
    return _unwrap(function.func) if isinstance(function, partial) else inspect.unwrap(function)


def _fingerprint_module(module: str | PluginFile, function: str) -> Fingerprint:
    if isinstance(module, PluginFile):
        with import_from_directory(module.path.parent):
            return compute_fingerprint(module.source, module.path, module.path.stem, function)
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    if file.suffix != ".py" or not file.is_file():
        return Fingerprint("", {})
    return compute_fingerprint(read_source(file), file, module, function)
