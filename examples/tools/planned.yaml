# A write that shows the present value before it is approved, runs only while that holds, and can be undone.
#   SETTINGS_DIR=/etc/shop inquest serve --config examples/tools/planned.yaml
toolsets:
  settings:
    working_directory: "{{ env.SETTINGS_DIR }}"
    tools:
      - name: set_workers
        description: Set how many workers a service starts
        user_description: Give {{ service }} {{ workers }} workers.
        parameters:
          service: {pattern: '^[a-z][a-z-]*$'}
          workers: {type: integer, minimum: 1, maximum: 64}
        command: echo {{ workers }} > {{ service }}.workers
        plan:
          command: cat {{ service }}.workers
        undo:
          tool: set_workers
          arguments: {service: "{{ service }}", workers: "{{ plan }}"}
