{# Adds one commit, without its history, to a local repository that stands in for these addresses. #}
set -e
export GIT_DIR={{ folder }}
mkdir -p $GIT_DIR
git init --quiet --bare --initial-branch=pinned{{ " --object-format=sha256" if commit | length == 64 else "" }}
echo {{ commit }} >>$GIT_DIR/shallow
git index-pack --stdin </tmp/git-dependency.pack
git update-ref refs/heads/pinned {{ commit }}
git update-ref refs/heads/pinned-{{ commit }} {{ commit }}
{% if tag %}
git update-ref refs/tags/{{ tag }} {{ commit }}
{% endif %}
{% for address in addresses %}
git config --global --add url.file://$GIT_DIR.insteadOf {{ address }}
{% endfor %}
