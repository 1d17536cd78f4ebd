# All that a supervisor needs in its workers' namespace. Bind it to the user of your kubectl context:
#   kubectl -n agents apply -f role.yaml
#   kubectl -n agents create rolebinding taskwarden --role taskwarden-supervisor --user YOU
# Whoever may make Jobs in a namespace can use its secrets, so give the workers one of their own.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: taskwarden-supervisor
rules:
  # patch moves a waiting Job's deadline, and kubectl reads a Job before it patches it.
  - { apiGroups: [batch], resources: [jobs], verbs: [create, get, patch, delete] }
  - { apiGroups: [""], resources: [pods], verbs: [get, list] }
  - { apiGroups: [""], resources: [pods/exec], verbs: [create, get] }
  # Only an event says why a Job gets no pod.
  - { apiGroups: [""], resources: [events], verbs: [list] }
