package config

import (
	"reflect"
	"slices"
)

// withhold takes back what a file that others can edit may not set: whatever
// loosens the sandbox or runs a command outside it. It returns those keys.
func (c *Config) withhold(file, before *Config) (keys []string) {
	ignore := func(key string, set bool) {
		if set && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	ignore("[sandbox]", !reflect.ValueOf(file.Sandbox).IsZero())
	ignore("notify", file.Notify != nil)
	ignore("after_land", file.AfterLand != nil)
	ignore("habits.closed_issue", file.Habits.ClosedIssue != nil)
	ignore("wrapper", file.Agent.Wrapper != nil || file.Review.Wrapper != nil)
	// A push runs the pre-push hook, and so often the project's code, with the user's keys.
	ignore("push", file.Push && !before.Push)
	c.Push = c.Push && before.Push
	c.Sandbox, c.Notify, c.AfterLand, c.Habits.ClosedIssue = before.Sandbox, before.Notify, before.AfterLand, before.Habits.ClosedIssue
	c.Agent.Wrapper, c.Review.Wrapper = before.Agent.Wrapper, before.Review.Wrapper

	// It may hide more, and never less.
	if file.Evidence.Secrets != nil {
		c.Evidence.Secrets = slices.Concat(before.Evidence.Secrets, file.Evidence.Secrets)
	}

	for _, list := range [][2][]Choice{{file.Agent.Fallback, c.Agent.Fallback}, {file.Review.Fallback, c.Review.Fallback}, {file.Review.Agents, c.Review.Agents}} {
		for i, choice := range list[0] {
			ignore("wrapper", choice.Wrapper != nil)
			list[1][i].Wrapper = nil
		}
	}
	for i, check := range file.Checks {
		ignore("unconfined", check.Unconfined)
		c.Checks[i].Unconfined = false
	}
	return keys
}

// clearListsSetIn empties each list of c that file has a value for.
func clearListsSetIn(c, file *Config) {
	var walk func(to, from reflect.Value)
	walk = func(to, from reflect.Value) {
		switch {
		case !to.CanSet():
		case to.Kind() == reflect.Struct:
			for i := range to.NumField() {
				walk(to.Field(i), from.Field(i))
			}
		case to.Kind() == reflect.Slice && !from.IsNil():
			to.SetZero()
		}
	}
	walk(reflect.ValueOf(c).Elem(), reflect.ValueOf(file).Elem())
}
