"""A result's methods paragraph: its data, its design and interval, and its run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from daskresample.core.rows import Array
from daskresample.inference.bias_correction import RESAMPLES
from daskresample.intervals.of_folds import CHECK_FOLDS, is_rate
from daskresample.metrics.describe import positive_of
from daskresample.metrics.measure import Measure
from daskresample.results import phrases
from daskresample.results.phrases import by_kind, counted, listed, metric, shapes, splits
from daskresample.results.subject import Subject

Sentences = Iterator[str]

_OWN = "daskresample's own"
_ESTIMATORS = {
    "optimism": "The apparent performance was corrected by subtracting the optimism, which is the mean difference "
    "between a refit's performance on its resample and on the original data (Efron 1983; Harrell et al. 1996).",
    ".632+": "Performance was estimated by the .632+ rule (Efron and Tibshirani 1997).",
    ".632": "Performance was estimated by the .632 rule (Efron 1983).",
    "oob": "Performance was estimated on the rows that each resample left out (Efron and Tibshirani 1997).",
    "holdout": "Performance was estimated by the refits' mean score on a fixed test set.",
}
_TESTS = {
    "corrected_t": "the corrected resampled t-test (Nadeau and Bengio 2003)",
    "wald": "a Wald test on the paired held-out predictions (Bayle et al. 2020)",
    "paired_t": "a paired t-test on the folds' scores",
    "diebold_mariano": "the test of Diebold and Mariano (1995) with a long-run variance after Lazarus et al. (2018)",
}
_CORRECTIONS = {
    "holm": "P-values were adjusted for the number of pairs after Holm (1979), and intervals by Bonferroni's method.",
    "bonferroni": "P-values and intervals were adjusted for the number of pairs by Bonferroni's method.",
    "fdr": "P-values, but not intervals, were adjusted for the false discovery rate (Benjamini and Hochberg 1995).",
    "none": "No adjustment was made for the number of pairs.",
}
_SHUFFLED = {"rows": "among the rows", "between": "between whole groups", "within": "within groups"}
_AGGREGATES = {"folds": "averaged over the splits", "pooled": "computed from the pooled held-out predictions"}
_ASSESSMENTS = {
    "nested": "To estimate performance, the whole choice was nested (Varma and Simon 2006) within {}.",
    "test": "The chosen model was refitted on all the rows, and scored on {}.",
}
_CORRECTED = "The estimate was corrected for that choice by bootstrap bias correction (Tsamardinos et al. 2018)"
_WIDENED = "It is {}, widened for a small sample after Hesterberg (2015)."
_ONE_MORE = "counts the observed data as one more draw (Phipson and Smyth 2010)"


def paragraph(result: Any) -> str:
    """The paragraph of a result's class, or of its nearest listed ancestor."""
    design, draw = next(_DESIGNS[kind.__name__] for kind in type(result).__mro__ if kind.__name__ in _DESIGNS)
    subject, resampled = result._subject or Subject(), getattr(result, "_resampled", None)
    measures = resampled.measures if resampled else result._scored_by
    weighted = subject.weighted or (resampled and resampled.weighted) or any(each.has_weights for each in measures)
    sentences = [
        *_data(subject),
        _outcome(subject, measures),
        "The rows had weights." if weighted else "",
        _model(subject),
    ]
    sentences += [*design(result), *_scoring(measures), *_run(result, subject, draw)]
    return " ".join(" ".join(sentences).split())


def _data(subject: Subject) -> Sentences:
    if not subject.rows:
        yield f"The data were {subject.data}." if subject.data else ""
        return
    words = f"The data were {subject.size}"
    if subject.samples:
        words += f", from independent samples of {listed(f'{rows:,}' for rows in subject.samples)} rows"
    yield f"{words}, in {subject.strata:,} strata." if subject.strata > 1 else f"{words}."
    if subject.dropped:
        yield f"Another {counted(subject.dropped, 'row')} had missing values, and we dropped {_them(subject.dropped)}."
    if missing := subject.missing:
        user = "model" if subject.model else "statistic"
        yield f"The data had {counted(missing, 'missing value')}, and we left {_them(missing)} to the {user}."
    elif missing == 0 and not subject.dropped:
        yield "No values were missing."


def _them(count: int) -> str:
    return "it" if count == 1 else "them"


def _outcome(subject: Subject, measures: Sequence[Measure]) -> str:
    rows, counts = subject.rows, dict(subject.classes)
    outcome = f"The outcome, {subject.target}," if subject.target else "The outcome"
    if subject.events:
        return f"Of the {rows:,} rows, {subject.events:,} had an event and {rows - subject.events:,} were censored."
    if len(counts) == 2 and (event := positive_of(measures, np.array(list(counts), object))) in counts:
        return f"{outcome} had {counted(counts[event], 'event')} ({counts[event] / rows:.1%}), coded {event}."
    if counts:
        return f"{outcome} was " + listed(f"{value} in {counted(n, 'row')}" for value, n in counts.items()) + "."
    return f"The outcome was {subject.target}." if subject.target else ""


def _model(subject: Subject) -> str:
    count, several, names = subject.model.partition(" candidates: ")
    if not (several and count[:1].isdigit()):
        return f"The model was {subject.model}." if subject.model else ""
    return (
        f"The {'kinds of model were' if '; ' in names else 'kind of model was'} {names.replace('...', 'and others')}."
    )


def _scoring(measures: Sequence[Measure]) -> Sentences:
    if positives := [str(label) for label in dict.fromkeys(m.positive for m in measures) if label is not None]:
        which = f"{' or '.join(positives)}, by metric" if len(positives) > 1 else positives[0]
        yield f"The positive class was {which}."
    if timed := [measure for measure in measures if measure.time is not None]:
        works = sorted({"Uno et al. 2007" if measure.ranks else "Graf et al. 1999" for measure in timed})
        yield f"Scores at a time were weighted by the inverse probability of not being censored ({'; '.join(works)})."


def _run(result: Any, subject: Subject, draw: str) -> Sentences:
    run = result.run
    if "out-of-bag" in (run.shortcut or ""):
        yield (
            "The model was not refitted for each row. By an approximation that is daskresample's own, each row was "
            "predicted by the members of one larger ensemble that had not seen it."
        )
    elif "approximate" in (run.shortcut or ""):
        yield "Trees were grown on a rounded target, so ties between splits may break otherwise than in scikit-learn."
    if run.failures:
        yield f"We left out {counted(len(run.failures), draw)} that failed with an error."
    if run.pending:
        yield f"The result is partial, with {counted(run.pending, draw)} still to come."
    own, splitter = getattr(_splits_of(result), "_seed", run.seed), getattr(_splits_of(result), "splitter", "")
    seed = f"The random seed was {run.seed}"
    if own != run.seed:
        seed += f", and that of the splits was {own}"
    if splitter:
        seed = f"The splitter was scikit-learn's {splitter}. The seed of any other random choice was {run.seed}"
    if subject.versions:
        yield f"{seed}. We used {subject.versions[0]}, with {listed(subject.versions[1:])}."
    else:
        yield f"{seed}. We used daskresample, whose version was not recorded."


def _splits_of(result: Any) -> Any:
    fields = vars(getattr(result, "_of", result))
    return fields["_scores"].splits if "_scores" in fields else fields.get("_splits")


def _metrics(measures: Sequence[Measure]) -> str:
    return listed(map(metric, measures))


def _adjusted(labels: Mapping[str, str]) -> Sentences:
    """The default interval of cross-validation, given its label for each metric."""
    if not labels:
        yield "No confidence interval could be computed."
        return
    said = " ".join(labels.values())
    allowance = ", widened for the overlap of the training sets" if "overlapping" in said else ""
    if "autocorr" in said:
        allowance += ", with a variance that allows for autocorrelation (Lazarus et al. 2018)"
    yield f'The 95% confidence intervals are approximate, by the "adjusted" method, which is {_OWN}.'
    yield f"It builds on {shapes(labels)}{allowance}."


def _cross_validation(result: Any) -> Sentences:
    words = {measure.name: metric(measure) for measure in result._measures}
    yield f"We estimated {listed(words.values())} with {splits(result._splits.label)}."
    if result._splits.n_draws > 1:
        yield f"Scores were {by_kind({words[name]: _AGGREGATES[how] for name, how in result.aggregates.items()})}."
    yield from _adjusted({words[name]: found.label for name, found in result._defaults.items()})
    if result._k_fold:
        yield f"As leave-one-out can be erratic, the intervals also hold an estimate from {CHECK_FOLDS} folds."


def _selection(result: Any) -> Sentences:
    scores, (estimate, interval, _) = result._scores, result._figures
    candidates, raced = counted(len(scores.names), "candidate"), scores.folds_run is not None
    yield f"We chose among {candidates} by {metric(scores.main)}, with {splits(scores.splits.label)}."
    yield from _unscored(scores)
    if result.rule == "one_se":
        yield "The choice was the first candidate within one standard error of the best (Breiman et al. 1984)."
    if raced:
        yield (
            "The candidates were raced: from the third fold on, one was dropped if a one-sided paired t-test at the 5% "
            "level found it worse than the leader (after Kuhn 2014)."
        )
    if (assessment := result.assessment) is not None:
        yield _ASSESSMENTS[result.method].format(splits(assessment._splits.label))
        known = assessment._defaults
        yield from _adjusted({metric(each): known[each.name].label for each in result._measures if each.name in known})
    elif estimate is None:
        yield _uncorrected(result)
    else:
        yield f"{_CORRECTED}, with {RESAMPLES:,} resamples of the held-out predictions."
        if raced:
            yield f"By a device of {_OWN}, a dropped candidate took a random survivor's predictions where it had none."
        if interval and is_rate(scores.evidence(scores.winner(result.rule))):
            yield from _adjusted({"": "Wilson overlapping" if scores.splits.n_draws > 1 else "Wilson"})
        elif interval:
            yield "The 95% confidence interval is the percentile interval of the correction's resamples."


def _uncorrected(result: Any) -> str:
    why = ", as the folds were in time order" if result.method == "none" else ""
    return f"No estimate could be corrected for the choice{why}, so the chosen score may be optimistic."


def _unscored(scores: Any) -> Sentences:
    if scores.marks:
        yield f"There was no score for {len(scores.marks):,} of them, because a fit failed or the score was undefined."


def _threshold(result: Any) -> Sentences:
    by = metric(replace(result._measures[0], threshold=None))
    yield f"We obtained held-out probabilities with {splits(result._of._splits.label)}."
    yield f"Of {counted(len(result.table), 'threshold')}, we chose {result.best:g} as the best by {by}."
    if found := result._default:
        yield f"{_CORRECTED}."
        spanning = (
            f"The 95% confidence interval is by a method that is {_OWN}. It takes its width from the correction's "
            "resamples, and spans the corrected and uncorrected estimates."
        )
        yield from [spanning] if "uncorrected" in found.label else _adjusted({"": found.label})
    else:
        yield _uncorrected(result)


def _comparison(result: Any) -> Sentences:
    scores, tests = result._scores, result._methods
    measures = result._measures[: len(tests)]
    yield f"We compared {len(scores.names):,} models by {_metrics(measures)}, with {splits(scores.splits.label)}."
    yield from _unscored(scores)
    kinds = by_kind({metric(measure): _TESTS[tests[measure.name]] for measure in measures})
    yield f"Two-sided p-values and {100 * result.level:g}% confidence intervals for the differences are from {kinds}."
    if result._added:
        by = "by up to" if result._added_varies else "by"
        yield (
            f"The variance of a difference was increased {by} {result._added:.0%} for the overlap of the training "
            f"sets. That addition is {_OWN}, and was set by simulation."
        )
    if result._k_fold:
        yield (
            "As leave-one-out can be erratic, the standard errors also include how far each difference moved under "
            f"{CHECK_FOLDS}-fold cross-validation, a check that is {_OWN}."
        )
    if len(result.table) > 1:
        yield _CORRECTIONS[result.correction]
    if len(tests) > 1:
        yield "No adjustment was made for the number of metrics."


def _validation(result: Any) -> Sentences:
    measures, tested = result._scored_by, result.method == "holdout"
    units = "whole groups" if result._groups else "the rows"
    if result._subject and result._subject.strata > 1:
        units += " within strata"
    yield f"We estimated {_metrics(measures)} from refits on {len(result.scores):,} bootstrap resamples of {units}."
    yield _ESTIMATORS[result.method]
    yield from _undefined(result.scores.to_numpy())
    own = {metric(each): shape.label for each in measures if (shape := result._shape(each.name, result.method))}
    others = [measure for measure in measures if metric(measure) not in own]
    if own:
        yield f"{_intervals(own, others)} are by a method that is {_OWN}."
        how = "takes its width from the out-of-bag rows, spans the corrected and out-of-bag estimates,"
        how = "is centred on the test score of the fit on all the rows," if tested else how
        yield f"It {how} and builds on {shapes(own)}."
    if others:
        how = "percentiles of the refits' test scores" if tested else "location-shifted (Noma et al. 2021)"
        if any(result._interval_side(measure.name) in ("oob", "original") for measure in others):
            how += f", in a variant of {_OWN} that takes the width from scores on the original or out-of-bag rows"
        yield f"{_intervals(map(metric, others), own)} are {how}."


def _intervals(names: Iterable[str], others: object) -> str:
    """The subject of a sentence on some intervals. It names them only if there are others."""
    return "The 95% confidence intervals" + (f" for {phrases.some(list(names))}" if others else "")


def _undefined(values: Array) -> Sentences:
    if count := int((~np.isfinite(values)).any(axis=1).sum()):
        yield f"We left out values that were undefined, which occurred in {counted(count, 'resample')}."


def _bootstrap(result: Any, what: str = "") -> Sentences:
    resampled, subject = result._resampled, result._subject or Subject()
    if measures := resampled.measures:
        pair = resampled.name.removeprefix(", ".join(measure.name for measure in measures))[2:]
        what = f"the paired difference ({pair}) in {_metrics(measures)}" if pair else _metrics(measures)
        yield "The rows were a test set with fixed predictions, so the intervals leave out the variability of training."
    within = " within each stratum" if subject.strata > 1 else " within each sample" if subject.samples else ""
    how = phrases.resamples(len(resampled.draws), resampled.design, within)
    yield f"We used the bootstrap (Efron 1979) for {what or phrases.statistic(result.name)}, with {how}."
    yield from _undefined(resampled.values)
    (usual, kinds), names = result._kinds(), _names(result)
    others = {names[at]: kind for kind, own in kinds.items() for at in own if kind != usual}
    if usual in kinds:
        start = _intervals((names[at] for at in kinds[usual]), others)
        if usual.startswith("expanded"):
            yield f'{start} are by the "expanded" method, which is {_OWN}. {_WIDENED.format(shapes({"": usual}))}'
        else:
            yield f"{start} are by {shapes({'': usual})}."
        if (fallbacks := result._default.fallbacks) and usual.endswith("BCa"):
            yield f"Percentiles stood in where BCa was undefined, for {phrases.some([names[at] for at in fallbacks])}."
    yield from _of_own_shape(others, usual in kinds)


def _names(result: Any) -> list[str]:
    labels = result._resampled.output_shape.labels(result.name)
    return [" of ".join(map(str, label[::-1])) if isinstance(label, tuple) else str(label) for label in labels]


def _of_own_shape(labels: Mapping[str, str], others: bool) -> Sentences:
    """The intervals of the statistics that have one of their own, such as rates."""
    if labels:
        published = all("wild" in label for label in labels.values())
        yield f"{_intervals(labels, others)} are {'by' if published else f'{_OWN} adaptation of'} {shapes(labels)}."


def _model_bootstrap(result: Any) -> Sentences:
    named = result._subject and result._subject.model
    return _bootstrap(result, "the model's estimates" if named else f"the estimates of {result.name}")


def _jackknife(result: Any) -> Sentences:
    resampled, names = result._resampled, _names(result)
    yield (
        f"We estimated the standard error and bias of {phrases.statistic(result.name)} by the jackknife (Tukey 1958), "
        f"leaving out each of the {resampled.design} in turn."
    )
    if result.method == "t":
        yield "The 95% confidence intervals are by Student's t."
        return
    own = {names[at]: test.label for at, test in (resampled.tests or {}).items()}
    if usual := [name for name in names if name not in own]:
        yield f"{_intervals(usual, own)} are by a method that is {_OWN}. {_WIDENED.format(shapes({'': 'ABC'}))}"
    yield from _of_own_shape(own, bool(usual))


def _randomization(result: Any) -> Sentences:
    resampled, alternative = result._resampled, result.alternative
    count = f"all {len(resampled.draws):,}" if result.exact else f"{len(resampled.draws):,} random"
    yield f"We tested {phrases.statistic(result.name)} by a randomization test, with {count} {resampled.design}."
    sides = "two-sided (twice the smaller tail)" if alternative == "two-sided" else f"one-sided ({alternative})"
    yield f"The p-value is {sides}, and {'exact' if result.exact else _ONE_MORE}."


def _permutation(result: Any) -> Sentences:
    by = _metrics(result._measures) if result._measures else result.metric
    yield f"We estimated {by} with {splits(result._design)}."
    yield (
        f"To test whether that was better than chance, we repeated it on {len(result.null):,} permutations of the "
        f"outcome {_SHUFFLED[result.permute]} (Ojala and Garriga 2010)."
    )
    if result.best is not None:
        yield "The best candidate was chosen again in each permutation."
    yield f"The p-value is one-sided, and {_ONE_MORE}."


def _screen(result: Any) -> Sentences:
    yield (
        f"We tested each of {counted(len(result.table) - len(result.constant), 'feature')} for an association with the "
        f"outcome by {'a two-sided t' if result.statistic == 't' else 'an F'} statistic, with {result._draws:,} "
        f"permutations of the outcome {_SHUFFLED[result.permute]}."
    )
    if result.constant:
        yield f"We left out {counted(len(result.constant), 'constant feature')}."
    if result.control == "fwer":
        yield f"The family-wise error rate was held to {result.alpha:g} by step-down max-T (Westfall and Young 1993)."
    else:
        yield f"The false discovery rate was held to {result.alpha:g} by the method of Benjamini and Hochberg (1995)."


def _performance(result: Any) -> Sentences:
    design = result._design.replace(", and", " and").replace(", ", " with ")
    yield f"We estimated {_metrics(result._measures)} from {design}."
    if result.method == "conservative_z":
        yield "The 95% confidence intervals are by the conservative Z (Nadeau and Bengio 2003)."
        return
    yield "The standard errors, for the model fitted on these rows, are by the method of Bates et al. (2024)."
    if labels := {metric(m): result._shapes[m.name].label for m in result._measures if m.name in result._shapes}:
        yield f"The 95% confidence intervals are not their normal ones, but {_OWN} adaptation of {shapes(labels)}."
    else:
        yield "The 95% confidence intervals are normal ones."


def _learning_curve(result: Any) -> Sentences:
    sizes = [size for size, _, _ in result._points]
    yield (
        f"We estimated {_metrics(result._measures)} with {splits(result._design)}, at "
        f"{counted(len(sizes), 'size')} of training set from {min(sizes):,} to {max(sizes):,} rows."
    )
    found = [each._defaults.get(result.metric) for _, _, each in result._points if each is not None]
    largest = next(filter(None, reversed(found)), None)
    yield from _adjusted({"": largest.label} if largest else {})


def _importance(result: Any) -> Sentences:
    without = "its held-out values were permuted (after Breiman 2001)"
    without = without if result.method == "permutation" else "the model was refitted without it"
    yield f"We took a feature's importance to be how much {_metrics(result._measures)} worsened when {without}."
    yield f"That was estimated with {splits(result._design)}."
    if result.table["low"].notna().any():
        yield "The 95% confidence intervals are by the corrected resampled t (Nadeau and Bengio 2003)."


def _prediction(result: Any) -> Sentences:
    yield (
        f"We computed {100 * result.level:g}% prediction intervals for {counted(len(result.prediction), 'new row')} by "
        f"the {result.method} method (Barber et al. 2021), with {splits(result._design)}."
    )
    yield "Their coverage is an average over new rows that are exchangeable with the data."


def _cost(result: Any) -> Sentences:
    yield (
        f"We predicted the time and memory of {counted(result.fits, 'fit')} ({result.design}) on "
        f"{counted(result.workers, 'worker')} from a short pilot run, by a method that is {_OWN}."
    )


# By class: the sentences on its design and interval, and what one of its draws is.
_DESIGNS: dict[str, tuple[Callable[[Any], Sentences], str]] = {
    "CrossValidationResult": (_cross_validation, "split"),
    "SelectionResult": (_selection, "fit"),
    "ThresholdResult": (_threshold, "split"),
    "ComparisonResult": (_comparison, "fit"),
    "ValidationResult": (_validation, "resample"),
    "BootstrapResult": (_bootstrap, "resample"),
    "ModelBootstrapResult": (_model_bootstrap, "resample"),
    "JackknifeResult": (_jackknife, "replicate"),
    "RandomizationResult": (_randomization, "arrangement"),
    "PermutationResult": (_permutation, "permutation"),
    "ScreenResult": (_screen, "permutation"),
    "PerformanceResult": (_performance, "fit"),
    "LearningCurveResult": (_learning_curve, "fit"),
    "ImportanceResult": (_importance, "fit"),
    "PredictionResult": (_prediction, "fit"),
    "CostEstimate": (_cost, "fit"),
}
