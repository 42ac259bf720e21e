"""Keys that a table declares: for a user's own kernel, or as more knobs on one of ours."""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, make_dataclass
from typing import ClassVar

import jinja2.nodes
import jinja2.sandbox

from fp4sub.boards import Shape, Target
from fp4sub.kernels.kernel import Kernel, Limit, OwnKeys, Space, Value

MAX_COMBINATIONS = 4096  # with more, the tuner changes one key at a time

_SANDBOX = jinja2.sandbox.ImmutableSandboxedEnvironment(undefined=jinja2.StrictUndefined)
_compiled = functools.cache(_SANDBOX.compile_expression)


@functools.cache
def keys_in(expression: str) -> list[str]:
    """In the order of mention. Raises TemplateSyntaxError unless it is an expression."""
    _compiled(expression)
    names = _SANDBOX.parse(f"{{{{ {expression} }}}}").find_all(jinja2.nodes.Name)
    return list(dict.fromkeys(name.name for name in names))


def with_keys(kernel: type[Kernel], keys: OwnKeys) -> type[Kernel]:
    fields = [(key, type(values[0]), field(default=values[0])) for key, values in keys.choices]
    namespace = {"own_keys": keys, "choices": {**kernel.choices, **dict(keys.choices)}}
    bases = _Extended, kernel
    return make_dataclass(
        kernel.__name__, fields, bases=bases, namespace=namespace, frozen=True, kw_only=True
    )


@dataclass(frozen=True, kw_only=True)
class _Extended(Kernel):
    choices: ClassVar[Mapping[str, Sequence[Value]]]

    def broken_limits(self, target: Target) -> Iterator[Limit]:
        yield from super().broken_limits(target)
        for expression in self.own_keys.require:
            named = keys_in(expression)
            if not self.settings.keys() >= set(named):
                continue  # it is about another of the board's kernels
            try:
                if not _compiled(expression)(**self.settings):
                    yield Limit(named[0], f"the table requires {expression}")
            except (ArithmeticError, TypeError, ValueError, jinja2.TemplateError) as error:
                yield Limit(named[0], f"the table requires {expression}, which fails: {error}")

    def space(self, target: Target, shape: Shape) -> Space:
        tiling, details = super().space(target, shape)
        own = dict(self.own_keys.choices)
        if not tiling and math.prod(map(len, own.values())) <= MAX_COMBINATIONS:
            tiling = own
        return Space(tiling, {**details, **own})
