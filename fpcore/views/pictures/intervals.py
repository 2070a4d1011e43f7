"""A picture of an evaluation: each task's hit rate with its interval, beside that of the best sellers."""

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from fpcore.columnar.printable import printable
from fpcore.model.mined import MinedTable
from fpcore.views.pictures import canvas
from fpcore.views.pictures.canvas import Caption

TASK_NAMES = {"item": "From one item,\nanother in its basket", "cart": "From a cart,\nits hidden item"}
RATES = ("hit_rate", "low", "high", "best_sellers")
BAR_HEIGHT = 0.32


def intervals(axes: Axes, result: MinedTable, n: int | None) -> Caption:
    rows = result.rows[:n].to_pylist()
    for place, row in enumerate(rows):
        ours, theirs = place - BAR_HEIGHT / 2, place + BAR_HEIGHT / 2
        rate, low, high, baseline = (row[name] for name in RATES)
        axes.barh([ours, theirs], [rate, baseline], 0.9 * BAR_HEIGHT, color=[canvas.BLUE, canvas.PALE])
        axes.plot([low, high], [ours, ours], color=canvas.INK, marker="|", markersize=9, linewidth=1.2)
        canvas.write_beside(axes, f"{rate:.1%} with these suggestions", (high, ours), 7, fontweight="bold")
        canvas.write_beside(axes, f"{baseline:.1%} with the best sellers", (baseline, theirs), 7, color=canvas.GREY)
    tasks = [f"{TASK_NAMES.get(row['task'], printable(row['task']))}\n({row['baskets']:,} baskets)" for row in rows]
    axes.set_yticks(range(len(rows)), tasks)
    axes.tick_params(axis="y", length=0, labelcolor=canvas.INK)
    longest = max(row[name] for row in rows for name in RATES) or 1
    axes.set(xlim=(0, 1.55 * longest), ylim=(len(rows) - 0.5, -0.5), xlabel="Hit rate")
    axes.set_xticks([tick for tick in axes.get_xticks() if tick <= min(1.55 * longest, 1)])
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    canvas.set_size(axes, 9, len(rows) + 1.5)
    suggestions = f"the first {result.run.arguments['hit_rate_at']:,} suggestions"
    return Caption(f"How often {suggestions} held what was really bought", "A black line is a 95% interval.")
