# For Elasticsearch, name the toolset `elasticsearch`. Its API key goes in `headers: {Authorization: "ApiKey ..."}`.
toolsets:
  opensearch:
    url: "{{ env.OPENSEARCH_URL }}"
    username: inquest
    password: "{{ env.OPENSEARCH_PASSWORD }}"
    indices: ["logs-*"]
