"""Derives the constants of the kernels' math functions and prints the header that holds them.

usage: python3 tools/scripts/fit_polynomials.py | clang-format-22 > codegen/math/coefficients.h

Each polynomial is a weighted minimax fit, by the exchange method on a grid in 70-digit arithmetic.
Coefficients are rounded from the constant term up, and the rest are fitted again after each, so
that they make up for its rounding.
"""

import math
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal, getcontext, localcontext
from itertools import count
from operator import mul

getcontext().prec = 70

Function = Callable[[Decimal], Decimal]
Vector = list[Decimal]
ONE = Decimal(1)
GRID_POINTS = 400
TWO_OVER_PI_WORDS = 20
# Fewer terms fit as well only with more in Q, whose cancellation then costs over 3 ulp.
ERF_ODDS_TERMS = (9, 5)
# From here on, erf rounds to 1 in f32.
ERF_ODDS_BOUND = 3.92


def series(first: Decimal, ratio: Callable[[int], Decimal]) -> Decimal:
    """The sum of a series in which term k is term k - 1 times ratio(k)."""
    total = term = first
    for k in count(1):
        term *= ratio(k)
        if total + term == total:
            break
        total += term
    return total


def atan(x: Decimal) -> Decimal:
    """By Euler's series, which converges for every x."""
    return series(x / (1 + x * x), lambda k: x * x / (1 + x * x) * 2 * k / (2 * k + 1))


def pi() -> Decimal:
    return 4 * atan(ONE)


PI = pi()
LN2 = Decimal(2).ln()


def sin(x: Decimal) -> Decimal:
    return series(x, lambda k: -x * x / (2 * k * (2 * k + 1)))


def cos(x: Decimal) -> Decimal:
    return series(ONE, lambda k: -x * x / (2 * k * (2 * k - 1)))


def erf(x: Decimal) -> Decimal:
    return 2 / PI.sqrt() * (-x * x).exp() * series(x, lambda k: 2 * x * x / (2 * k + 1))


def log_ratio(s: Decimal) -> Decimal:
    return ((1 + s) / (1 - s)).ln()


def round_to(dtype: str, x: Decimal) -> Decimal:
    code = {"f32": "f", "f64": "d"}[dtype]
    return Decimal(struct.unpack(code, struct.pack(code, float(x)))[0])


@dataclass(frozen=True)
class Fit:
    """A polynomial P that minimises the largest |weight(v) * (P(v) - target(v))|."""

    name: str
    formula: str
    interval: tuple[float, float]
    terms: dict[str, int]
    target: Function
    weight: Function


def of_square(function: Function) -> Function:
    return lambda z: function(z.sqrt())


def exp_ulp(r: Decimal) -> Decimal:
    """Errors in exp(r) count twice below 1, where floats are twice as dense."""
    return ONE if r < 0 else ONE / 2


# The intervals are a little wider than the reductions need, since those round too.
FITS = [
    Fit(
        "exp_wide",
        "exp(r) = 1 + r P(r)",
        (-0.6932, 0.6932),
        {"f32": 7, "f64": 13},
        lambda r: (r.exp() - 1) / r,
        lambda r: abs(r) * exp_ulp(r),
    ),
    Fit(
        "exp_narrow",
        "exp(r) = 1 + r P(r)",
        (-0.3466, 0.3466),
        {"f32": 5, "f64": 11},
        lambda r: (r.exp() - 1) / r,
        lambda r: abs(r) * exp_ulp(r),
    ),
    Fit(
        "expm1",
        "exp(r) - 1 = r + r^2 P(r)",
        (-0.3467, 0.3467),
        {"f32": 5, "f64": 11},
        lambda r: (r.exp() - 1 - r) / r**2,
        lambda r: r**2 / abs(r.exp() - 1),
    ),
    Fit(
        "half_expm1",
        "(exp(2 r) - 1) / 2 = r + r^2 P(r)",
        (-0.1733, 0.1733),
        {"f32": 5, "f64": 11},
        lambda r: (((2 * r).exp() - 1) / 2 - r) / r**2,
        lambda r: 2 * r**2 / abs((2 * r).exp() - 1),
    ),
    Fit(
        "log",
        "log((1 + s) / (1 - s)) = 2 s + s^3 P(s^2)",
        (0, 0.02944),
        {"f32": 3, "f64": 7},
        of_square(lambda s: (log_ratio(s) - 2 * s) / s**3),
        of_square(lambda s: s**3 / log_ratio(s)),
    ),
    Fit(
        "precise_log",
        "log((1 + s) / (1 - s)) = 2 s + 2/3 s^3 + s^5 P(s^2)",
        (0, 0.02944),
        {"f32": 3, "f64": 7},
        of_square(lambda s: (log_ratio(s) - 2 * s - 2 * s**3 / 3) / s**5),
        of_square(lambda s: s**5 / log_ratio(s)),
    ),
    Fit(
        "sin",
        "sin(r) = r + r^3 P(r^2)",
        (0, 0.64),
        {"f32": 3, "f64": 6},
        of_square(lambda r: (sin(r) - r) / r**3),
        of_square(lambda r: r**3 / sin(r)),
    ),
    Fit(
        "cos",
        "cos(r) = 1 + r^2 P(r^2)",
        (0, 0.64),
        {"f32": 4, "f64": 7},
        of_square(lambda r: (cos(r) - 1) / r**2),
        of_square(lambda r: r**2 / cos(r)),
    ),
    Fit(
        "atan",
        "atan(q) = q + q^3 P(q^2)",
        (0, 1),
        {"f32": 8, "f64": 20},
        of_square(lambda q: (atan(q) - q) / q**3),
        of_square(lambda q: q**3 / atan(q)),
    ),
    Fit(
        "erf_near",
        "erf(a) = a + a P(a^2)",
        (0, 1),
        {"f64": 12},
        of_square(lambda a: erf(a) / a - 1),
        of_square(lambda a: a / erf(a)),
    ),
    Fit(
        "erf_far",
        "erfc(1 + t) = exp(P(t))",
        (0, 5),
        {"f64": 18},
        lambda t: (1 - erf(1 + t)).ln(),
        lambda t: 1 / erf(1 + t) - 1,
    ),
    # The error is absolute. The least weight keeps P falling where erfc is as good as 0.
    Fit(
        "erfc_power",
        "erfc(a) = 2^(a P(a))",
        (0, 4),
        {"f32": 8},
        lambda a: (1 - erf(a)).ln() / LN2 / a,
        lambda a: a * LN2 * max(1 - erf(a), Decimal("3e-6")),
    ),
]

# Each is printed as three floats whose sum is the constant.
CONSTANTS = {"ln2": LN2, "half_pi": PI / 2, "two_thirds": Decimal(2) / 3}


def dot(a: Vector, b: Vector) -> Decimal:
    return sum(map(mul, a, b), Decimal(0))


def invert(matrix: list[Vector]) -> list[Vector]:
    size = len(matrix)
    rows = [row + [Decimal(i == j) for j in range(size)] for i, row in enumerate(matrix)]
    for i in range(size):
        _, best = max((abs(rows[j][i]), j) for j in range(i, size))
        rows[i], rows[best] = rows[best], rows[i]
        pivot = [entry / rows[i][i] for entry in rows[i]]
        rows = [[a - row[i] * b for a, b in zip(row, pivot, strict=True)] for row in rows]
        rows[i] = pivot
    return [row[size:] for row in rows]


@dataclass(frozen=True)
class Equation:
    """One point's wish that `factors` times the coefficients be `target`."""

    factors: Vector
    target: Decimal

    def error(self, coefficients: Vector) -> Decimal:
        return dot(self.factors, coefficients) - self.target

    def times(self, scale: Decimal) -> "Equation":
        return Equation([scale * factor for factor in self.factors], scale * self.target)

    def given_first(self, coefficient: Decimal) -> "Equation":
        return Equation(self.factors[1:], self.target - coefficient * self.factors[0])


def minimax(equations: list[Equation]) -> Vector:
    """The coefficients with the least largest error.

    A reference of one more equation than unknowns is solved for equal errors, and the worst
    equation then takes the place that keeps the reference's multipliers positive.
    """
    size = len(equations[0].factors) + 1
    spread = (equations[len(equations) * (2 * i + 1) // (2 * size)] for i in range(size))
    reference = [equation.times((-ONE) ** i) for i, equation in enumerate(spread)]
    multipliers = invert([[*e.factors, ONE] for e in reference])[-1]
    reference = [e.times(ONE.copy_sign(m)) for e, m in zip(reference, multipliers, strict=True)]
    for _ in range(1000):
        inverse = invert([[*e.factors, ONE] for e in reference])
        *coefficients, level = (dot(row, [e.target for e in reference]) for row in inverse)
        errors = [equation.error(coefficients) for equation in equations]
        worst = max(errors, key=Decimal.copy_abs)
        if abs(worst) <= abs(level) * Decimal("1.01"):
            return coefficients
        entering = equations[errors.index(worst)].times(ONE.copy_sign(worst))
        shares = [dot(list(c), [*entering.factors, ONE]) for c in zip(*inverse, strict=True)]
        _, leaving = min((inverse[-1][i] / share, i) for i, share in enumerate(shares) if share > 0)
        reference[leaving] = entering
    raise ArithmeticError("the exchange does not converge")


def rounded_minimax(equations: list[Equation], dtype: str) -> tuple[Vector, Decimal]:
    """Coefficients of that type, and their largest error."""
    coefficients = []
    while equations[0].factors:
        coefficients.append(round_to(dtype, minimax(equations)[0]))
        equations = [equation.given_first(coefficients[-1]) for equation in equations]
    return coefficients, max(abs(equation.target) for equation in equations)


def grid(low: float, high: float) -> Vector:
    """Chebyshev nodes, which miss the singularities at the ends and in the middle."""
    angles = (math.pi * (i + 0.5) / GRID_POINTS for i in range(GRID_POINTS))
    return [Decimal(low + (high - low) * (1 - math.cos(angle)) / 2) for angle in angles]


def powers(v: Decimal, terms: int) -> Vector:
    return [v**k for k in range(terms)]


def print_fit(fit: Fit) -> None:
    print(f"\n// {fit.formula}, with P on [{fit.interval[0]}, {fit.interval[1]}]")
    samples = [(v, fit.target(v), fit.weight(v)) for v in grid(*fit.interval)]
    for dtype, terms in fit.terms.items():
        equations = [Equation(powers(v, terms), y).times(weight) for v, y, weight in samples]
        coefficients, error = rounded_minimax(equations, dtype)
        print(f"/// Error {error:.1e}.\n{table(f'{fit.name}_{dtype}', coefficients)}")


def print_erf_odds() -> None:
    """Fits erf = n / (n + d), with n = a + a P(a) and d = 1 + a Q(a).

    The relative error is (n erfc - d erf) / (erf (n + d)). That is linear in the coefficients
    once n + d is taken from the fit before.
    """
    p_terms, q_terms = ERF_ODDS_TERMS
    # The unknowns are in order of their power, which is the order to round them in.
    order = sorted([(k, "p") for k in range(p_terms)] + [(k, "q") for k in range(q_terms)])
    samples = [(a, erf(a)) for a in grid(0, ERF_ODDS_BOUND)]
    unscaled = [
        Equation([a ** (k + 1) * (1 - y if n == "p" else -y) for k, n in order], y - a * (1 - y))
        for a, y in samples
    ]
    coefficients = [Decimal(0)] * len(order)
    for _ in range(6):
        equations = [
            equation.times(1 / y / (1 + a + dot(coefficients, [a ** (k + 1) for k, _ in order])))
            for equation, (a, y) in zip(unscaled, samples, strict=True)
        ]
        coefficients = minimax(equations)
    coefficients, error = rounded_minimax(equations, "f32")
    print(f"\n// erf(a) / erfc(a) = (a + a P(a)) / (1 + a Q(a)) up to a bound. Error {error:.1e}.")
    print(f"inline constexpr double erf_odds_bound = {ERF_ODDS_BOUND};")
    for name in "pq":
        own = [c for c, (_, n) in zip(coefficients, order, strict=True) if n == name]
        print(table(f"erf_odds_{name}_f32", own))


def pieces(x: Decimal, dtype: str) -> Iterator[Decimal]:
    for _ in range(3):
        yield round_to(dtype, x)
        x -= round_to(dtype, x)


def table(name: str, values: Vector) -> str:
    def literal(value: Decimal) -> str:
        significand, exponent = float(value).hex().split("p")
        return f"{significand.rstrip('0').rstrip('.')}p{exponent}"

    return f"inline constexpr double {name}[] = {{{', '.join(map(literal, values))}}};"


def two_over_pi_words() -> list[str]:
    with localcontext(prec=20 * TWO_OVER_PI_WORDS + 20):
        bits = int(2 / pi() * 2 ** (64 * (TWO_OVER_PI_WORDS - 1)))
    return [f"{bits >> 64 * i & 2**64 - 1:#018x}" for i in reversed(range(TWO_OVER_PI_WORDS))]


def main() -> None:
    print("#pragma once\n")
    print("// Printed by tools/scripts/fit_polynomials.py. Polynomials start at the constant term.")
    print("// An error is that of the function which the polynomial serves, in exact arithmetic.\n")
    print("#include <cstdint>\n\nnamespace weft::codegen::math::coefficients {")
    for fit in FITS:
        print_fit(fit)
    print_erf_odds()
    print("\n// Constants as sums of three floats.")
    for name, value in CONSTANTS.items():
        for dtype in ("f32", "f64"):
            print(table(f"{name}_{dtype}", list(pieces(value, dtype))))
    print("\n/// The binary digits of 2 / pi. The point follows the first word.")
    print(f"inline constexpr uint64_t two_over_pi[] = {{{', '.join(two_over_pi_words())}}};")
    print("\n}  // namespace weft::codegen::math::coefficients")


if __name__ == "__main__":
    main()
