// Package plan turns drafts into tasks that can be added as a whole. A draft
// comes from an agent's block, a file that lists work, or the user's editor.
// Install connects that to a supervisor.
//
// # Faults of a plan
//
// Besides those in the manual, a plan is refused for an unknown field or priority, a dependency on
// an unknown or deleted task, or a file inside a submodule. A reference must be on the branch, or
// among the files of a task that it depends on. An agent's task also needs criteria, and may have
// no tag that steers the loop. If the queue refuses a task, none is added and the plan waits again
// under a new id.
//
// # Checklists
//
// A heading of up to three words gives the area tag, which is otherwise "checklist". A line in
// bold, or one that ends in a colon, serves as a heading if it names a priority or a phase. Under
// headings that count up, each one's items depend on those of the one before, and so do those under
// a later heading without a number. A list after "Acceptance criteria:" gives an item's criteria.
// Code blocks and HTML comments hold no items.
//
// "Depends on", "after", "blocked by", "before" and arrows may name an id, a range, a title or a
// numbered heading. A dependency that names nothing refuses the plan where it can only mean a task,
// and otherwise brings a warning. So does an item's id in any other words, if no order follows. A
// table may give dependencies in a column. Items under "Out of scope" and the like are left out.
//
// A file is a spec if it has no item. So is one without ids or numbered headings that has a heading
// like "Acceptance Criteria", or 600 bytes more prose than items.
//
// # Other files
//
// A prd.json's stories are its userStories, or any list whose objects have "passes". Their unknown
// fields become details. dependsOn, blocks and the like replace the order by priority.
//
// In Beads, blocks links are dependencies, and a parent depends on its children. On a second
// import, an item is left out if a task with its description is pending, or came from a file of
// the same name and is done.
package plan
