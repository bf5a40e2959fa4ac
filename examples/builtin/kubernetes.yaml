# Uses the cluster that kubectl would: KUBECONFIG, ~/.kube/config or the pod's service account.
toolsets:
  kubernetes:
    namespaces: [shop]
    llm_instructions: The shop's workloads are deployments in the namespace shop.
