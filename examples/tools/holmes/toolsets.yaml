toolsets:
  host/disk:
    description: Disk space on this machine
    tags: [cli]
    llm_instructions: 'To find what fills a disk, use {{ tool_names | join(", then ") }}.'
    prerequisites:
      - command: df -P /
        expected_output: Filesystem
    approval_required_tools: ["largest_*"]
    tools:
      - name: disk_space
        description: The free space of the file system that holds a path
        user_description: Check the space at {{ path }}
        command: df -Ph -- {{ path }}
      - name: largest_entries
        description: The ten largest files and folders under a path. It can be slow.
        command: du -akx -- {{ path }} | sort -rn | head
