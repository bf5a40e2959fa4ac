# The container's config. With no `models` here, INQUEST_MODEL or a provider's key variable chooses one.
auth:
  keys:
    - {name: admin, key: "{{ env.INQUEST_API_KEY }}", roles: [admin]}
