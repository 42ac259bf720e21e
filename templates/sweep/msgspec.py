"""As much of msgspec as the tuner uses, from dataclasses."""

import dataclasses
from types import SimpleNamespace


class Struct:
    def __init_subclass__(cls, frozen=False, kw_only=False, **_):
        fields = (name for name, kind in cls.__annotations__.items() if "ClassVar" not in str(kind))
        for name in fields:
            if isinstance(default := vars(cls).get(name), dict | list | set):
                setattr(cls, name, dataclasses.field(default_factory=default.copy))
        dataclasses.dataclass(cls, frozen=frozen, kw_only=kw_only)


structs = SimpleNamespace(
    asdict=lambda struct: {f.name: getattr(struct, f.name) for f in dataclasses.fields(struct)},
    fields=dataclasses.fields,
    replace=dataclasses.replace,
)
