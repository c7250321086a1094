"""The constants of the search, each with its reason. Gains and worths are in log-likelihood."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SearchSettings:
    # The sample.
    most_rows_read: int = 1_000_000  # With the next, bounds memory however long the log is...
    most_cells_read: int = 12_000_000  # ...and however wide.
    work: int = 13_000_000  # Rows times terms, which is what the search's time follows.
    items_a_term: int = 2  # So many of a row's items cost as much as one term.
    usual_crosses: int = 30  # Counted among those terms before any is found.
    majority: int = 3  # Rows of the commoner outcome for each rarer one: more say little more.
    most_runs: int = 3  # A small sample is searched again on other folds, to even out its luck.

    # Going forward in time.
    cuts: tuple[float, ...] = (0.35, 0.5, 0.65, 0.8)  # The share of the rows that each fold learns.
    cut_jitter: float = 0.05  # So that repeated runs differ.
    cut_range: tuple[float, float] = (0.2, 0.9)  # A cut outside leaves one side too little.
    fewest_forward_rows: int = 1000  # A smaller sample cannot spare the rows that no fold judges.
    rare_count: int = 3  # A prior by frequency needs keys with so few rows...
    rare_share: float = 0.02  # ...in this share of the rows.

    # Runs of rows, like the variants of one test, in a log without a time.
    local_share: float = 0.5  # Of a field's repeats, in the very next row: the log keeps runs.
    fewest_runs: int = 200  # Fewer are a sorted log, whose values will come again.
    whole_runs: float = 0.9  # The others are dealt out, so that a known id still earns a weight.
    least_new_share: float = 0.1  # Of the rows: with so many new, their offset can be measured.

    # The views of a number.
    fine_bins: int = 64  # Many, since a shared curve keeps neighbours from following noise.
    coarse_bins: tuple[int, ...] = (4, 16)  # For crosses, whose keys would otherwise be rare.
    few_values: int = 32  # With no more, each value has a bin, so trying them as ids adds nothing.

    # Numbers that relate two fields.
    most_relations: int = 2000  # Pairs of fields grow as their square...
    screened_rows: int = 30_000  # ...so each is first judged alone, on a few rows...
    least_association: float = 8.0  # In Pearson's statistic, which chance seldom takes so far.
    most_derived: int = 12  # ...and only the best are fitted.

    # Fitting the folds.
    first_sweeps: int = 10  # Penalties start far from their best values.
    sweeps_a_round: int = 4  # A few new crosses move the other terms little.
    last_sweeps: int = 10  # These settle the penalties that the recipe keeps.
    longest_move: float = 1.5  # In log-odds: further off, a parabola is no likeness of the loss.
    many_keys: int = 50  # A term with more has enough of them to fit a prior by frequency.

    # Tuning a penalty.
    first_penalty: float = 10.0  # A prior deviation of about 0.3 in log-odds, a modest effect.
    first_bin_curve_penalty: float = 20.0  # Looser than the bins' own, so the curve fits first.
    first_frequency_penalty: float = 100.0  # Stiff, since rarity often says nothing.
    stiffening: int = 5  # New crosses, and bins under a curve, start this much stiffer, for safety.
    least_penalty: float = 0.3  # Times a key's squared value. Below it, a weight follows one row.
    most_penalty: float = 1e6  # Above this, a term is as good as gone.
    price: float = 0.15  # The gain that an e-fold fall must win, so that useless terms stiffen.
    caution: float = 0.3  # Of a stride, for each standard error in the gradient: noise moves less.
    first_stride: float = 0.3  # In the penalty's log: the first sweeps can move it tenfold.
    stride_growth: float = 1.15  # While the gradient keeps its sign, the best value is far off.
    stride_cut: float = 0.6  # When the sign turns, the best value has just been passed.
    longest_stride: float = 0.4  # The weights must keep up with the penalty between sweeps.

    # Picking crosses.
    rounds: int = 6  # Each round may extend the crosses of the one before.
    crosses_a_round: int = 8  # After so many, the other terms need tuning again.
    new_tries: int = 250  # A try is a pass over the sample, so each round has a budget.
    pair_tries: int = 120  # Besides those, plain pairs of fields: weak ones may matter together.
    list_tries: float = 300  # The budget for crosses with lists, in which each item is a try.
    most_list_keys: int = 500_000  # Two larger vocabularies meet better in the low-rank term.
    patient_rounds: int = 3  # While such pairs are left, so many rounds go on without a find.
    repeated_tries: int = 100  # The best losers get another chance, as the model has changed.
    tries_a_pick: int = 8  # Bounds the measuring again, where many crosses gain alike.
    nearly_best: float = 0.8  # Of the next one's last gain: enough to be picked without a rematch.
    promising: int = 6  # Losers that are extended too: a triple may matter where no pair does.
    most_factors: int = 80  # Only the worthiest are crossed, since pairs grow as their square.
    base_worth: float = 5.0  # Credited to every factor: some matter only together.
    picked_stem_bonus: int = 3  # A cross in the model is the likeliest to be worth extending.

    # What is kept.
    least_worth: float = 0.3  # A term that explains less only costs time.
    least_gain: int = 7  # The best of a few hundred useless crosses gains about this much.
    least_share: float = 1e-4  # Of the loss: a cross that gains less is not worth serving.
    price_of_size: float = 0.001  # Of the loss, which a cross with a key for every row must gain.
    luck_a_term: float = 0.75  # What a useless field gains by having its penalty tuned.
    many_fields: int = 40  # With more, fields are screened, or their penalties would fit noise.
    screen: float = 1.3  # Times log(n / k), which the k-th best of n useless fields gains.
    most_crosses: int = 48  # Runs find different ones, and each costs time in serving.
    least_signal: float = 3.0  # A model that gains less may owe it all to chance.
    immovable: float = 1e12  # The penalty without any signal, which holds a weight at zero.
    most_ad_penalty: float = 100.0  # New ads must be able to earn a weight, however alike the old.


SEARCH = SearchSettings()
