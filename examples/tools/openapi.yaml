# Tools from Gitea's own description of its API. The model comes from INQUEST_MODEL or a provider's key variable.
#   GITEA_URL=http://127.0.0.1:3000 GITEA_TOKEN=... inquest serve --config examples/tools/openapi.yaml
toolsets:
  gitea:
    llm_instructions: Look for a commit shortly before the incident. Open an issue only once you know the cause.
    openapi:
      url: "{{ env.GITEA_URL }}/swagger.v1.json"
      base_url: "{{ env.GITEA_URL }}/api/v1"
      headers:
        Authorization: "token {{ env.GITEA_TOKEN }}"
      operations:
        - match: repoGetAllCommits
          name: commits
          filter: "[].{sha: sha, at: created, by: commit.author.name, message: commit.message, files: files[].filename}"
        - repoDownloadCommitDiffOrPatch
        - repoGetRawFile
        - match: issueListIssues
          filter: "[].{number: number, title: title, state: state}"
        # A POST, so it asks first.
        - match: issueCreateIssue
          filter: "{number: number, url: html_url}"
