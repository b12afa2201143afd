"""Attribute connections to stored programs."""

import json

from capture.bounded_cache import BoundedCache
from capture.connection import Connection
from capture.hostnames.client_hello import ClientFingerprint
from capture.process import Process
from netappmine.attribution.client_inference import infer_application
from netappmine.attribution.invocation import format_invocation
from netappmine.attribution.lineage import Lineage, is_shell_on_socket, resolve_lineage
from netappmine.attribution.service_inference import ServiceGuesser
from netappmine.concepts.time_units import MAX_TIMESTAMP
from netappmine.model.applications import Actor, Program
from netappmine.store.bulk_insert import SQL_NULL
from netappmine.store.entities import EntityRegistry

UNKNOWN_PROCESS = Process()


class Owner:
    """The ids of a process, and the time range of its connections."""

    def __init__(self, actor_id: int, program_id: int, pid: float) -> None:
        self.actor_id = actor_id
        self.program_id = program_id
        self.pid = pid
        self.first_seen = MAX_TIMESTAMP
        self.last_seen = 0
        self.is_dirty = False


class OwnerResolver:
    def __init__(self, registry: EntityRegistry, cache_size: int) -> None:
        self._registry = registry
        self._service_guesser = ServiceGuesser([])
        self._owners = BoundedCache[object, Owner](cache_size)
        self._dirty_owners: list[Owner] = []

    def set_batch(self, batch: list[Connection]) -> None:
        """Use `batch` as the context for inferring the application of a connection that has no process."""
        self._service_guesser = ServiceGuesser(batch)

    def resolve_owner(self, connection: Connection) -> Owner:
        """Return the owner of `connection`, and extend its time range to include `connection`."""
        process = connection.process
        owner = None if process is None else dict.get(self._owners, process)  # compiles to a direct call
        if owner is None:
            hint = connection.client or self._service_guesser.guess_service_name(connection)
            key: object
            if process is None:
                key = hint
            elif process.is_attribution_final:
                key = process
            else:
                key = process.pid, hint
            owner = dict.get(self._owners, key)
            if owner is None:
                owner = self._create_owner(process or UNKNOWN_PROCESS, hint)
                self._owners.put(key, owner)
        if not owner.is_dirty:
            owner.is_dirty = True
            self._dirty_owners.append(owner)
        owner.first_seen = min(owner.first_seen, connection.start)
        owner.last_seen = max(owner.last_seen, connection.end)
        return owner

    def flush(self) -> None:
        """Store the time ranges of the programs that were seen since the previous call."""
        time_ranges = []
        for owner in self._dirty_owners:
            owner.is_dirty = False
            time_ranges.append((owner.first_seen, owner.last_seen, owner.program_id))
        self._registry.update_seen_times(time_ranges)
        self._dirty_owners = []

    def _create_owner(self, process: Process, hint: ClientFingerprint | str) -> Owner:
        """Store the actor and program of `process`. If its attribution is not final, infer them from `hint`."""
        if process.is_attribution_final:
            lineage = resolve_lineage(process)
        else:
            lineage = Lineage(Actor(infer_application(hint)), (), None, None)
        program = Program(
            path=lineage.actor.app.path,
            executable=process.path or None,
            parent=process.parent_path or None,
            uid=process.uid,
            file_signature=process.file_signature or None,
            unknown_reason=process.unknown_because or None,
            client=hint.label if isinstance(hint, ClientFingerprint) else None,
            ancestor_chain="\n".join([name.replace("\n", " ") for name in lineage.ancestor_names]) or None,
            unit=lineage.unit,
            container=lineage.container,
            is_shell_on_socket=is_shell_on_socket(process),
            invocation=format_invocation(process, lineage),
        )
        ancestor_keys = list(dict.fromkeys([app.key for app in lineage.ancestors if app.key]))
        actor_id = self._registry.intern_actor(lineage.actor)
        program_id = self._registry.intern_program(
            actor_id, program, json.dumps(ancestor_keys) if ancestor_keys else None
        )
        return Owner(actor_id, program_id, SQL_NULL if process.pid is None else process.pid)
