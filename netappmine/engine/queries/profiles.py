"""What each application did in one period: the roster, and each application's profile."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future
from functools import cached_property

from sqlalchemy import Connection

from netappmine.attribution.descriptions import ApplicationSummary, describe_applications
from netappmine.engine.queries.actors import get_actors_of_apps, get_app_name
from netappmine.engine.queries.breakdown import read_breakdown
from netappmine.engine.queries.descendants import read_family_programs
from netappmine.engine.queries.domains import read_domains
from netappmine.engine.queries.privacy import read_privacy_entries
from netappmine.engine.queries.timelines import PeriodTimeline
from netappmine.engine.queries.totals import AppTotals, PeriodTotals, TrafficCounts
from netappmine.enrichment.list_matcher import ListMatcher
from netappmine.model.applications import ALL_APPS, Actor, Application, Program
from netappmine.model.breakdown import BreakdownEntry
from netappmine.model.patterns import DatasetPatterns
from netappmine.model.privacy import PrivacyEntry
from netappmine.model.time_periods import Period
from netappmine.model.traffic import AppProfile, DomainTraffic, ProgramVersion, RosterEntry
from netappmine.store import coverage, entities
from netappmine.store.background_reads import start_background_read
from netappmine.store.database import Database
from netappmine.store.paths import get_lists_directory

MAX_ROSTER_DOMAINS = 5
MAX_PROFILE_DOMAINS = 200
MAX_DOMAINS_CHECKED_AGAINST_LISTS = 50_000
MIN_BYTES_FOR_PREFETCH = 10_000_000
"""A smaller database is scanned in about the time that another connection takes to open."""


class ProfileReader:
    """The totals are computed on first use and then kept. They depend neither on `classic` nor on any name."""

    def __init__(
        self, database: Database, period: Period, classic: bool, previous: ProfileReader | None = None
    ) -> None:
        """`previous` is a reader of the same `period` and the same connections, whose totals are reused."""
        self.classic = classic
        self._database = database
        self._period = period
        with database.open_transaction() as db_connection:
            self._actors = entities.read_actors(db_connection)
            self.monitored_periods = [
                overlap
                for monitored_period in coverage.read_monitored_periods(db_connection)
                if (overlap := monitored_period.intersect(period))
            ]
        self._applications = {app.name: app for actor in self._actors.values() for app in actor if app}
        self._totals: PeriodTotals = previous._totals if previous else PeriodTotals(period)
        self._timeline: PeriodTimeline = (
            previous._timeline if previous else PeriodTimeline(period, self.monitored_periods)
        )
        self._is_timeline_requested = previous is not None
        self._breakdowns: dict[frozenset[tuple[int, str]], list[BreakdownEntry]] = {}
        self._prefetched_totals: Future[dict[str, AppTotals]] | None = None

    def prefetch_roster_totals(self) -> None:
        """Compute the totals of `read_roster` in another thread."""
        self._prefetched_totals = start_background_read(self._database, self._read_app_totals)

    def prefetch_timeline(self) -> None:
        """Compute the timeline of `read_profile` in another thread, if the database is large."""
        if not self._is_timeline_requested and self._database.get_used_bytes() >= MIN_BYTES_FOR_PREFETCH:
            self._timeline.prefetch_steps(self._database)
        self._is_timeline_requested = True

    def get_app_keys(self) -> dict[str, str]:
        """Return each application's key, by its name."""
        return {name: app.key for name, app in self._applications.items()}

    def read_app_descriptions(self) -> dict[str, str | None]:
        return {name: summary.description for name, summary in self._summaries_by_app.items()}

    def read_roster(self, patterns_by_app: Mapping[str, DatasetPatterns]) -> list[RosterEntry]:
        """Return `*`, followed by the applications with the most records."""
        totals_by_app = self._totals_by_app
        entries = []
        for app_name in {ALL_APPS, *(get_app_name(actor, self.classic) for actor in self._actors.values())}:
            if app_name in totals_by_app or app_name in patterns_by_app:
                patterns = patterns_by_app.get(app_name) or DatasetPatterns(app_name)
                entries.append(self._build_entry(app_name, patterns, totals_by_app.get(app_name)))
        return sorted(entries, key=lambda entry: (entry.app != ALL_APPS, -entry.records, entry.app))

    @cached_property
    def _totals_by_app(self) -> dict[str, AppTotals]:
        if self._prefetched_totals:
            return self._prefetched_totals.result()
        with self._database.open_transaction() as db_connection:
            return self._read_app_totals(db_connection)

    def _read_app_totals(self, db_connection: Connection) -> dict[str, AppTotals]:
        return self._totals.read_app_totals(db_connection, self.classic, self._get_actors(ALL_APPS), MAX_ROSTER_DOMAINS)

    def read_scripts(self) -> tuple[RosterEntry, ...]:
        """Return the applications whose only traffic is that of the tools that they run."""
        with self._database.open_transaction() as db_connection:
            actor_ids = self._totals.read_actor_ids(db_connection)
        active_actors = [actor for actor_id, actor in self._actors.items() if actor_id in actor_ids]
        script_names = {actor.behalf.name for actor in active_actors if actor.behalf}
        script_names -= {get_app_name(actor, self.classic) for actor in active_actors}
        return tuple(self._build_entry(name, DatasetPatterns(name), None) for name in sorted(script_names))

    def read_combined_entry(self, app_name: str, app_names: Sequence[str], own: RosterEntry | None) -> RosterEntry:
        """Return an entry for `app_name` with the traffic of `app_names` and of the tools that they run.

        `own` is its entry in `read_roster`, if it has one.
        """
        actors = self._get_actors(*app_names)
        if own and all(get_app_name(actor, self.classic) == app_name for actor in actors.values()):
            return own
        with self._database.open_transaction() as db_connection:
            domains = self._totals.read_top_domains(db_connection, actors, MAX_ROSTER_DOMAINS).values()
            totals = AppTotals(self._totals.read_counts(db_connection, actors), [domain.name for domain in domains])
        return self._build_entry(app_name, DatasetPatterns(app_name), totals)

    def read_profile(self, app_name: str, other_app_names: Sequence[str] = ()) -> AppProfile:
        """A script's profile includes the tools that it runs. The traffic and domains include `other_app_names`."""
        actors = self._get_actors(app_name)
        all_actors = actors | self._get_actors(*other_app_names)
        with self._database.open_transaction() as db_connection:
            profile = _read_traffic_profile(db_connection, app_name, all_actors, self._totals, self._timeline)
            programs = [] if app_name == ALL_APPS else self._read_programs(db_connection, app_name, actors)
        if not programs:
            return profile
        tool_principal_pairs = [(actor.app.name, actor.behalf.name) for actor in actors.values() if actor.behalf]
        summary = self._summaries_by_app.get(app_name, ApplicationSummary())
        return profile._replace(
            program=programs[0]._replace(first_seen=min(program.first_seen for program in programs)),
            acts_for=tuple(sorted({principal for tool, principal in tool_principal_pairs if tool == app_name})),
            tools=tuple(
                sorted({tool for tool, principal in tool_principal_pairs if principal == app_name} - {app_name})
            ),
            versions=_get_versions(programs),
            description=summary.description,
            program_class=summary.program_class,
        )

    def read_profile_with_descendants(self, app_name: str) -> AppProfile:
        """Return a profile whose traffic and domains include every process that the application has started."""
        with self._database.open_transaction() as db_connection:
            actor_ids_by_program = read_family_programs(db_connection, [app_name], self._actors, self.classic)
            family = _read_traffic_profile(
                db_connection,
                app_name,
                actors={actor_id: self._actors[actor_id] for actor_id in actor_ids_by_program.values()},
                totals=PeriodTotals(self._period, actor_ids_by_program),
                timeline=PeriodTimeline(self._period, self.monitored_periods, actor_ids_by_program),
            )
            own_profile = self.read_profile(app_name)
        return own_profile._replace(traffic=family.traffic, domain_count=family.domain_count, domains=family.domains)

    def read_listed_domains(self, app_names: Sequence[str]) -> list[DomainTraffic]:
        """Return the domains that have a host on a list, with only those hosts, whatever their rank."""
        lists = ListMatcher(get_lists_directory())
        if not lists.infos:
            return []
        with self._database.open_transaction() as db_connection:
            domains = read_domains(
                db_connection,
                self._totals,
                self._get_actors(*app_names),
                lists,
                MAX_DOMAINS_CHECKED_AGAINST_LISTS,
            )
        return [
            domain._replace(hosts=listed_hosts)
            for domain in domains
            if (listed_hosts := tuple(host for host in domain.hosts if host.lists))
        ]

    @cached_property
    def _summaries_by_app(self) -> dict[str, ApplicationSummary]:
        with self._database.open_transaction() as db_connection:
            programs_by_key = entities.read_latest_programs(db_connection)
        programs_by_app = {app: programs_by_key.get(app.key, Program()) for app in self._applications.values()}
        return {app.name: summary for app, summary in describe_applications(programs_by_app).items()}

    def read_privacy_entries(self, app_names: Iterable[str]) -> list[PrivacyEntry]:
        actors = self._get_actors(*app_names)
        with self._database.open_transaction() as db_connection:
            contact_totals = self._totals.load_contact_totals(db_connection)
            return read_privacy_entries(db_connection, contact_totals, actors, self.classic)

    def read_breakdown(self, app_names: Iterable[str]) -> list[BreakdownEntry]:
        actors = self._get_actors(*app_names)
        names_by_id = {actor_id: get_app_name(actor, self.classic) for actor_id, actor in actors.items()}
        key = frozenset(names_by_id.items())
        if key not in self._breakdowns:
            with self._database.open_transaction() as db_connection:
                contact_totals = self._totals.load_contact_totals(db_connection)
                self._breakdowns[key] = read_breakdown(db_connection, contact_totals, names_by_id)
        return self._breakdowns[key]

    def _get_actors(self, *app_names: str) -> dict[int, Actor]:
        return get_actors_of_apps(app_names, self._actors, self.classic)

    def _build_entry(self, app_name: str, patterns: DatasetPatterns, totals: AppTotals | None) -> RosterEntry:
        application = self._applications.get(app_name)
        counts = totals.counts if totals else TrafficCounts()
        summary = self._summaries_by_app.get(app_name, ApplicationSummary())
        return RosterEntry(
            app=app_name,
            path=application.path if application else None,
            patterns=len(patterns.patterns),
            max_count=max((pattern.count for pattern in patterns.patterns), default=0),
            records=patterns.record_count,
            connections=counts.connection_count,
            bytes_out=counts.bytes_out,
            bytes_in=counts.bytes_in,
            domains=tuple(totals.top_domains) if totals else (),
            inferred=application.is_inferred if application else False,
            description=summary.description,
            program_class=summary.program_class,
        )

    def _read_programs(self, db_connection: Connection, app_name: str, actors: Mapping[int, Actor]) -> list[Program]:
        """Return the application's programs, the most recently seen first."""
        own_ids = [actor_id for actor_id, actor in actors.items() if get_app_name(actor, self.classic) == app_name]
        return entities.read_actor_programs(db_connection, own_ids) or [
            _infer_script_program(self._applications[app_name], tool)
            for tool in entities.read_actor_programs(db_connection, actors.keys() - own_ids)
        ]


def _read_traffic_profile(
    db_connection: Connection, app_name: str, actors: dict[int, Actor], totals: PeriodTotals, timeline: PeriodTimeline
) -> AppProfile:
    """Return a profile that has the traffic and the domains of `actors`, and no description of a program."""
    return AppProfile(
        app=app_name,
        program=None,
        step_duration=timeline.axis.step_length,
        traffic=timeline.read_steps(db_connection, actors),
        domain_count=totals.count_domains(db_connection, actors),
        domains=read_domains(db_connection, totals, actors, ListMatcher(get_lists_directory()), MAX_PROFILE_DOMAINS),
    )


def _infer_script_program(script: Application, tool: Program) -> Program:
    """Describe a script that makes no connection itself, from a tool that it has started."""
    ancestors = (
        tool.ancestor_names[tool.ancestor_names.index(script.name) + 1 :] if script.name in tool.ancestor_names else ()
    )
    return Program(
        path=script.path,
        ancestor_chain="\n".join(ancestors) or None,
        unit=tool.unit,
        container=tool.container,
        first_seen=tool.first_seen,
        last_seen=tool.last_seen,
    )


def _get_versions(programs: Iterable[Program]) -> tuple[ProgramVersion, ...]:
    """`programs` are ordered by `last_seen`, the latest first."""
    versions: dict[str, ProgramVersion] = {}
    for program in programs:
        if program.sha256:
            version = versions.get(program.sha256) or ProgramVersion(
                program.sha256, program.first_seen, program.last_seen
            )
            versions[program.sha256] = version._replace(first_seen=min(version.first_seen, program.first_seen))
    return tuple(versions.values())
