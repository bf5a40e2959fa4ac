# Uses the cluster that kubectl would: KUBECONFIG, ~/.kube/config or the pod's service account.
toolsets:
  kubernetes:
    namespaces: [shop]
    # The default is the first four.
    writes: [restart, scale, rollback, delete_pod, set_image, set_resources]
    llm_instructions: The shop's workloads are deployments in the namespace shop.
