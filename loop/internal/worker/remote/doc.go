// Package remote is the worker that runs orders on another machine, through anything that starts
// `taskwarden worker` there: ssh, kubectl or a command of the user's.
//
// Below it, link carries the calls, wire has their messages, serve is the other end, mirror stands
// in for the checkout there, and kube keeps the Jobs of a cluster.
//
// One link serves all of a worker's slots, except that on Kubernetes each slot has a pod and a link
// of its own. A link is made when a workspace is first opened, and never mended: once it has broken,
// nothing more is read from it, so a late result cannot arrive. The next Open makes another.
//
// What comes back is an agent's word. Objects go through git's strict checks, logs are stored under
// names that are chosen here, and a result must answer all of its order.
package remote
