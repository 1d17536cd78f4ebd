// Package schedule decides who starts, who lands and who waits. It is pure: the
// queue, the ledger's state and the time go in, and choices come out.
//
// # Limits of a run
//
// Three tasks in a row that are held for the same failure, numbers and ids apart, pause the run, or
// end a headless one with status 3. A fault of the machine holds no task: it ends the run with
// status 1, or pauses one that is on the screen or continuous. A queue that fails is tried again
// for a minute first.
//
// Each agent may spend only a share of the run's dollars that no other has, and is resumed with
// another if it uses that up. A gated task's agent is held if it is cut short, so it gets at least
// half of what is free. A task's spending is always kept across restarts, and a run's when that run
// was interrupted.
//
// In the landing train, a change lands only if exactly its tree on the branch has passed, so a
// commit of the user's has the line checked again. No agent or person is given work that stands on
// a change which has not landed.
//
// # Workers
//
// A step whose worker fails goes on at another if there is one, and spends no attempt. The worker
// rests for 1, 5, 15 and 45 s, and is set aside at its fifth failure without an agent's run between,
// or at once for a fault that lasts. It is tried again every five minutes, and on resume.
package schedule
