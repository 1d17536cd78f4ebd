// Package warrior serves the user's Taskwarrior data, of 2.6 or of 3.5 and later, as a queue.
//
// On 2.6, a write is a `task import` of records that were exported under the
// same locks. Task's own locks do not prevent lost updates, so they are held
// from here for the whole of each call. The user's edits are then safe. Ours are
// not: a command of the user's that had already read overwrites them. The caller
// must therefore redo a change until it has lasted: see Overwritable.
//
// 3.x has no lock for us to hold, so there an edit is a command that names only
// the attributes that change, and only new tasks are imported. On neither
// version does a text meet the parser of task's command line.
//
// A `task` that has started is never killed, since it truncates before it
// writes. It keeps the locks even if this process dies, and a call whose context
// ends returns at once and leaves it to finish.
//
// After two minutes a call is reported as stuck, and left running. On 2.6 the task files are copied
// before a write, and put back if tasks are missing afterwards. On 3.x a part of an import is taken
// back. A record that another program has garbled holds only its task and that task's dependents.
//
// On 2.6, finished tasks are exported again only when the bytes of completed.data have changed.
//
// Only these settings of a .taskrc have an effect: data.location, exit.on.missing.db,
// uda.priority.values, uda.estimate.type, urgency.*, recurrence, recurrence.limit, hooks,
// hooks.location and locking. Our own files are in $XDG_STATE_HOME/taskwarden/taskwarrior, never in
// the data folder.
//
// This checks the writes against a user who edits the same five tasks every 50 ms:
//
//	go test ./taskw/warrior -run BesideABusyUser -v -writes 1000
package warrior
