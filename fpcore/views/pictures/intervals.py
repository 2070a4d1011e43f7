"""A picture of an evaluation: each task's hit rate with its interval, beside that of the best sellers."""

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from fpcore.columnar.printable import printable, shortened
from fpcore.model.mined import MinedTable
from fpcore.views.names import Row
from fpcore.views.pictures import canvas
from fpcore.views.pictures.canvas import Caption

TASK_NAMES = {"item": "From one item,\nanother in its basket", "cart": "From a cart,\nits hidden item"}
RATES = ("hit_rate", "low", "high", "best_sellers")
BAR_HEIGHT = 0.32
#: The axis is this many times as long as the longest bar, which leaves room for the words beside it.
AXIS_REACH = 1.65


def intervals(axes: Axes, result: MinedTable, n: int | None) -> Caption:
    rows = result.rows[:n].to_pylist()
    tasks = list(dict.fromkeys(row["task"] for row in rows))
    rows.sort(key=lambda row: tasks.index(row["task"]))  # Rankings that are compared on one task stand together.
    for place, row in enumerate(rows):
        ours, theirs = place - BAR_HEIGHT / 2, place + BAR_HEIGHT / 2
        rate, low, high, baseline = (row[name] for name in RATES)
        axes.barh([ours, theirs], [rate, baseline], 0.9 * BAR_HEIGHT, color=[canvas.BLUE, canvas.PALE])
        axes.plot([low, high], [ours, ours], color=canvas.INK, marker="|", markersize=9, linewidth=1.2)
        canvas.write_beside(axes, f"{rate:.1%} with these suggestions", (high, ours), 7, fontweight="bold")
        canvas.write_beside(axes, f"{baseline:.1%} with the best sellers", (baseline, theirs), 7, color=canvas.GREY)
    axes.set_yticks(range(len(rows)), [_row_name(result, row) for row in rows])
    axes.tick_params(axis="y", length=0, labelcolor=canvas.INK)
    longest = max(row[name] for row in rows for name in RATES) or 1
    axes.set(xlim=(0, AXIS_REACH * longest), ylim=(len(rows) - 0.5, -0.5), xlabel="Hit rate")
    axes.set_xticks([tick for tick in axes.get_xticks() if tick <= min(AXIS_REACH * longest, 1)])
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    canvas.set_size(axes, 9, len(rows) + 1.5)
    suggestions = f"the first {result.run.arguments['hit_rate_at']:,} suggestions"
    return Caption(f"How often {suggestions} held what was really bought", "A black line is a 95% interval.")


def _row_name(result: MinedTable, row: Row) -> str:
    """Name a row by its task, and by the rest of its key, which tells rankings apart where several are compared."""
    others = [shortened(printable(row[name]), canvas.NAME_CHARACTERS) for name in result.schema.key if name != "task"]
    return "\n".join([TASK_NAMES[row["task"]], f"({row['baskets']:,} baskets)", *others])
