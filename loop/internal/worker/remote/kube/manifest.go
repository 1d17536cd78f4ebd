package kube

import (
	"encoding/json"

	"taskwarden/loop/internal/project/config"
)

// finishedFor is how many seconds the cluster keeps a Job that has ended, so that its reason can be read.
const finishedFor = 10

// The parts of a Job that we set.
type (
	metadata struct {
		Name   string            `json:"name,omitempty"`
		Labels map[string]string `json:"labels"`
	}
	jobManifest struct {
		APIVersion string   `json:"apiVersion"`
		Kind       string   `json:"kind"`
		Metadata   metadata `json:"metadata"`
		Spec       struct {
			BackoffLimit int `json:"backoffLimit"`
			Deadline     int `json:"activeDeadlineSeconds"`
			TTL          int `json:"ttlSecondsAfterFinished"`
			Template     struct {
				Metadata metadata `json:"metadata"`
				Spec     podSpec  `json:"spec"`
			} `json:"template"`
		} `json:"spec"`
	}
	podSpec struct {
		RestartPolicy  string      `json:"restartPolicy"`
		ServiceAccount string      `json:"serviceAccountName,omitempty"`
		MountToken     bool        `json:"automountServiceAccountToken"`
		ServiceLinks   bool        `json:"enableServiceLinks"`
		Grace          int         `json:"terminationGracePeriodSeconds"`
		Containers     []container `json:"containers"`
	}
	container struct {
		Name          string           `json:"name"`
		Image         string           `json:"image"`
		Command       []string         `json:"command"`
		EnvFrom       []envSource      `json:"envFrom,omitempty"`
		Resources     config.Resources `json:"resources"`
		MessagePolicy string           `json:"terminationMessagePolicy"`
	}
	envSource struct {
		Secret struct {
			Name string `json:"name"`
		} `json:"secretRef"`
	}
)

const containerName = "worker"

// manifest holds no secret, since whoever may read pods can read it.
func (j *Job) manifest() []byte {
	labels := map[string]string{"app.kubernetes.io/managed-by": "taskwarden", "app.kubernetes.io/name": j.worker}
	worker := container{
		Name: containerName, Image: j.Image, Command: []string{"taskwarden", "worker", "--" + PodFlag + "=" + Holder},
		Resources: j.Resources, MessagePolicy: "FallbackToLogsOnError",
	}
	for _, name := range j.Secrets {
		var source envSource
		source.Secret.Name = name
		worker.EnvFrom = append(worker.EnvFrom, source)
	}
	job := jobManifest{APIVersion: "batch/v1", Kind: "Job", Metadata: metadata{j.name, labels}}
	job.Spec.Deadline, job.Spec.TTL, job.Spec.Template.Metadata.Labels = int(leeway().Seconds()), finishedFor, labels
	job.Spec.Template.Spec = podSpec{RestartPolicy: "Never", ServiceAccount: j.ServiceAccount, Grace: 5, Containers: []container{worker}}
	text, _ := json.Marshal(job)
	return text
}
