"""Postgres's table locks, and which of them each form of ALTER TABLE takes."""

from enum import IntEnum

from postgast import pg_query_pb2 as sql


class Lock(IntEnum):
    """The lock modes, from the weakest to the strongest."""

    ACCESS_SHARE = 1
    ROW_SHARE = 2
    ROW_EXCLUSIVE = 3
    SHARE_UPDATE_EXCLUSIVE = 4
    SHARE = 5
    SHARE_ROW_EXCLUSIVE = 6
    EXCLUSIVE = 7
    ACCESS_EXCLUSIVE = 8

    @property
    def words(self) -> str:
        return self.name.replace("_", " ")

    @property
    def in_pg_locks(self) -> str:
        return self.name.title().replace("_", "") + "Lock"


_TRIGGER_SWITCHES = (
    *(sql.AT_EnableTrig, sql.AT_EnableAlwaysTrig, sql.AT_EnableReplicaTrig, sql.AT_EnableTrigAll),
    *(sql.AT_EnableTrigUser, sql.AT_DisableTrig, sql.AT_DisableTrigAll, sql.AT_DisableTrigUser),
)
_STORAGE_OPTIONS = (sql.AT_SetRelOptions, sql.AT_ResetRelOptions)
_LIGHT = (
    *(sql.AT_SetStatistics, sql.AT_SetOptions, sql.AT_ResetOptions, sql.AT_ClusterOn, sql.AT_DropCluster),
    *(sql.AT_ValidateConstraint, sql.AT_AttachPartition),
)
_LIGHT_OPTIONS = ("autovacuum_", "vacuum_", "log_autovacuum", "fillfactor", "parallel_workers", "toast_tuple_target")


def alter_table_lock(command: sql.AlterTableCmd) -> Lock:
    definition = getattr(command, "def")
    if command.subtype in _STORAGE_OPTIONS:
        is_light = all(option.def_elem.defname.startswith(_LIGHT_OPTIONS) for option in definition.list.items)
    else:
        is_light = command.subtype in _LIGHT
    if is_light:
        return Lock.SHARE_UPDATE_EXCLUSIVE
    if command.subtype in _TRIGGER_SWITCHES or definition.constraint.contype == sql.CONSTR_FOREIGN:
        return Lock.SHARE_ROW_EXCLUSIVE
    return Lock.ACCESS_EXCLUSIVE
