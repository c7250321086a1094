"""The features of the model with crosses, as the peers build them.

Numbers are binned by their logarithm, and an absent field has a token of its own. The first six
fields of the context are crossed with the first six of the ad.
"""

from math import log1p

CONTEXT = ("C1", "C2", "C5", "C6", "C9", "I1", "C3", "C4", "C7", "I2", "I3", "I4")
AD = ("C14", "C17", "C20", "C22", "C23", "price", "C13", "C15", "I5", "I6")
CROSSED = 6
CROSSES = [f"{left}:{right}" for left in CONTEXT[:CROSSED] for right in AD[:CROSSED]]

Features = dict[str, str | float]


def tokens(features: Features, names: tuple[str, ...]) -> list[str]:
    return [
        f"{name}={value if type(value := features.get(name, '')) is str else int(2 * log1p(value))}"
        for name in names
    ]


def with_crosses(context: list[str], ads: list[list[str]]) -> list[list[str]]:
    """Each ad's whole row of tokens."""
    lefts = context[:CROSSED]
    return [context + ad + [left + right for right in ad[:CROSSED] for left in lefts] for ad in ads]


def rows(context: Features, ads: list[Features]) -> list[list[str]]:
    return with_crosses(tokens(context, CONTEXT), [tokens(ad, AD) for ad in ads])


def wabbit_lines(context: Features, ads: list[Features]) -> list[str]:
    """With `-q ca`, Vowpal Wabbit crosses these two namespaces in its own compiled code."""
    shared = _namespaces("c", tokens(context, CONTEXT))
    return [f"{shared} {_namespaces('a', tokens(ad, AD))}" for ad in ads]


def _namespaces(name: str, side: list[str]) -> str:
    return f"|{name} {' '.join(side[:CROSSED])} | {' '.join(side[CROSSED:])}"
