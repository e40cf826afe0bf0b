"""Measurements as tables."""

from statistics import geometric_mean, median

from harness.report import milliseconds, table
from ml import rows
from ml.measure import Comparison, Growth


def timing(result: Comparison) -> list[str]:
    ratios = result.speed_ups()
    return [
        milliseconds([1000 * seconds for seconds in result.weft_seconds]),
        milliseconds([1000 * seconds for seconds in result.peer_seconds]),
        f"{median(ratios):.2f}",
        f"{min(ratios):.2f}-{max(ratios):.2f}",
    ]


def fits(results: list[Comparison], markdown: bool) -> str:
    lines = [["Estimator", "Data", "weft, ms", "scikit-learn, ms", "Speed-up", "Range", "Settings"]]
    for result in results:
        name, dataset = result.row.split(".")
        settings = ", ".join(f"{key} {value}" for key, value in result.settings.items())
        title = rows.WORKLOADS[name].title
        lines.append([title, rows.DATASETS[dataset], *timing(result), settings])
    ratios = [median(result.speed_ups()) for result in results]
    return (
        f"{table(lines, markdown)}\n\n"
        f"Of {len(ratios)} of the {len(rows.ROWS)} rows, the geometric mean is "
        f"{geometric_mean(ratios):.2f} and the least {min(ratios):.2f}."
    )


def histograms(results: list[list[Comparison]], markdown: bool) -> str:
    """The speed-up is over the peer with the least median time."""
    times = [f"{name}, ms" for name in ("weft", *rows.HISTOGRAM_PEERS)]
    lines = [["Data", "Iterations", *times, "Speed-up", "Range", "Score", "Peers' scores"]]
    for peers in results:
        fastest = min(peers, key=lambda each: median(each.peer_seconds))
        own, _, *ratios = timing(fastest)
        scores = [each.peer_result for each in peers]
        lines.append(
            [
                rows.HISTOGRAM_ROWS[fastest.row.split(".")[1]][0],
                str(fastest.settings["max_iter"]),
                own,
                *(timing(each)[1] for each in peers),
                *ratios,
                f"{fastest.weft_result:.3f}",
                f"{min(scores):.3f}-{max(scores):.3f}",
            ]
        )
    return table(lines, markdown)


def predictions(results: list[Comparison], markdown: bool) -> str:
    lines = [[rows.PREDICTION.title, "weft, ms", "Peer, ms", "Speed-up", "Range"]]
    lines += [[each.peer, *timing(each)] for each in results]
    return table(lines, markdown)


def growth(results: list[Growth], markdown: bool) -> str:
    lines = [
        ["Workload", "Rows", "ms", "At 10x, ms", "Ratio", "Work", "MB", "At 10x, MB", "Ratio"],
    ]
    for each in results:
        small, large = each.small, each.large
        lines.append(
            [
                each.workload,
                f"{each.rows:,}",
                *(milliseconds([1000 * cost.seconds]) for cost in (small, large)),
                f"{large.seconds / small.seconds:.1f}",
                f"{each.expected:g}",
                *(f"{cost.megabytes:.0f}" for cost in (small, large)),
                f"{large.megabytes / small.megabytes:.1f}",
            ]
        )
    return table(lines, markdown)
