toolsets:
  git:
    # Clones that something else keeps fresh, such as git-sync or `git fetch` from cron.
    repositories:
      shop: "{{ env.SHOP_CLONE }}"
