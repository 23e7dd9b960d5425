"""A size is an int or a `Size`: a polynomial over symbols, and over min, max and floordiv."""

import math
from collections import Counter
from dataclasses import dataclass

FUNCTIONS = {
    "min": (min, "min({}, {})"),
    "max": (max, "max({}, {})"),
    "floordiv": (lambda a, b: a // b, "(({}) floordiv {})"),
}


@dataclass(frozen=True)
class Size:
    # Pairs of a product of atoms and its coefficient. An atom is a name, or (function, a, b).
    terms: tuple

    def __add__(self, other):
        return collect([*self.terms, *terms_of(other)])

    def __mul__(self, other):
        return collect((a + b, x * y) for a, x in self.terms for b, y in terms_of(other))

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other):
        return self + other * -1

    def __rsub__(self, other):
        return self * -1 + other

    def __floordiv__(self, divisor):
        return self if divisor == 1 else apply("floordiv", self, divisor)

    def __str__(self):
        def spell(atom):
            return atom if isinstance(atom, str) else FUNCTIONS[atom[0]][1].format(*atom[1:])

        text = ""
        for atoms, factor in self.terms:
            words = [str(abs(factor))] * (abs(factor) != 1 or not atoms) + [*map(spell, atoms)]
            text += (" - " if factor < 0 else " + ") + " * ".join(words)
        return text[3:] if text[1] == "+" else f"0{text}"


def terms_of(size):
    return size.terms if isinstance(size, Size) else [((), size)]


def collect(terms):
    factors = Counter()
    for atoms, factor in terms:
        factors[tuple(sorted(atoms, key=repr))] += factor
    if not any(atoms and factor for atoms, factor in factors.items()):
        return factors[()]
    return Size(tuple(sorted((term for term in factors.items() if term[1]), key=repr)))


def symbol(name):
    return Size((((name,), 1),))


def apply(function, a, b):
    if isinstance(a, int) and isinstance(b, int):
        return FUNCTIONS[function][0](a, b)
    return Size(((((function, a, b),), 1),))


def value_of(size, symbols):
    def of_atom(atom):
        if isinstance(atom, str):
            return symbols[atom]
        return FUNCTIONS[atom[0]][0](*(value_of(part, symbols) for part in atom[1:]))

    return sum(factor * math.prod(map(of_atom, atoms)) for atoms, factor in terms_of(size))


def values_of(shape, symbols):
    return tuple(value_of(size, symbols) for size in shape)


def names_in(*sizes):
    names = set()
    for size in sizes:
        for atoms, _ in terms_of(size):
            for atom in atoms:
                names |= {atom} if isinstance(atom, str) else names_in(*atom[1:])
    return names


def suits_an_input(size):
    return isinstance(size, int) or str(size).isidentifier()
