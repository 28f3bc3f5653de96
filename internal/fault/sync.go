package fault

// SyncIncomplete means that a remote refused some refs, and took the others.
const SyncIncomplete Code = "sync-incomplete"
