"""The order in which routines are listed."""

from collections.abc import Collection, Mapping

from netappmine.model.applications import ALL_APPS
from netappmine.model.patterns import DatasetPatterns, Pattern, UnexplainedTraffic, sum_totals


def rank_routines(patterns: DatasetPatterns) -> DatasetPatterns:
    return patterns._replace(patterns=tuple(sorted(patterns.patterns, key=_get_rank_key, reverse=True)))


def merge_routines(patterns_by_app: Mapping[str, DatasetPatterns]) -> DatasetPatterns:
    """Return the dataset `*`, which has each routine once."""
    routines = {routine.key: routine for patterns in patterns_by_app.values() for routine in patterns.patterns}
    all_apps_patterns = patterns_by_app.get(ALL_APPS, DatasetPatterns(ALL_APPS))
    return rank_routines(all_apps_patterns._replace(patterns=tuple(routines.values())))


def combine_datasets(name: str, datasets: Collection[DatasetPatterns]) -> DatasetPatterns:
    """Return the dataset `name`, with each routine of `datasets` once, and the sums of their counts."""
    routines = {routine.key: routine for dataset in datasets for routine in dataset.patterns}
    apps = {dataset.dataset for dataset in datasets}
    if any(apps.isdisjoint(part.app for part in routine.parts) for routine in routines.values()):
        # The connection counts of a script's dataset omit its tools' routines, so the sums would be wrong.
        return rank_routines(DatasetPatterns(name, patterns=tuple(routines.values())))
    unexplained = [dataset.unexplained for dataset in datasets if dataset.unexplained]
    combined = DatasetPatterns(
        dataset=name,
        record_count=sum(dataset.record_count for dataset in datasets),
        is_truncated=any(dataset.is_truncated for dataset in datasets),
        patterns=tuple(routines.values()),
        explained_count=sum(dataset.explained_count for dataset in datasets),
        unexplained=_combine_unexplained_traffic(unexplained) if unexplained else None,
    )
    return rank_routines(combined)


def _combine_unexplained_traffic(summaries: Collection[UnexplainedTraffic]) -> UnexplainedTraffic:
    busiest = max(summaries, key=lambda summary: summary.totals.connection_count)
    return UnexplainedTraffic(
        totals=sum_totals(summary.totals for summary in summaries),
        destination_count=sum(summary.destination_count for summary in summaries),
        top_parts=busiest.top_parts,
        first_seen=min(summary.first_seen for summary in summaries),
        last_seen=max(summary.last_seen for summary in summaries),
    )


def _get_rank_key(routine: Pattern) -> tuple[int, ...]:
    """Rank threats first, DNS last, and the others by being ongoing and automatic, then by days and connections."""
    timing = routine.timing
    if timing is None:
        return (routine.count,)
    return (
        routine.has_listed_threat,
        not routine.parts[0].is_dns,
        timing.is_ongoing and timing.is_automatic,
        timing.day_count * (2 if timing.is_ongoing else 1),
        routine.totals.connection_count,
    )
