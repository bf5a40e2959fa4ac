# Tools that run a command or a script. The model comes from INQUEST_MODEL or a provider's key variable.
#   LOG_DIR=/var/log/shop inquest serve --config examples/tools/commands.yaml
toolsets:
  logs:
    description: The shop's log files
    effect: read
    prerequisites:
      - env: [LOG_DIR]
      - command: test -d "$LOG_DIR"
    tools:
      - name: search_log
        description: The last lines of a log file that hold a text
        parameters:
          file: &file
            description: A file's name, such as checkout.log
            # An argument is never shell syntax, but only this keeps it from being `../something`.
            pattern: '^[\w-]+\.log$'
          text: {description: The text to find}
          lines: {type: integer, minimum: 1, default: 50}
          ignore_case: {type: boolean, required: false}
        command: grep -F {{ "-i" if ignore_case }} -e {{ text }} -- "$LOG_DIR/{{ file }}" | tail -n {{ lines }}

      - name: empty_log
        description: Empty a log file, to free disk space
        effect: write
        idempotent: true
        user_description: Empty {{ file }}
        parameters: {file: *file}
        script: |
          set -e
          size=$(wc -c < "$LOG_DIR/{{ file }}")
          : > "$LOG_DIR/{{ file }}"
          echo "Freed $size bytes"
