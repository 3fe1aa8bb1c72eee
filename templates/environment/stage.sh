{# Stages every change as `git add --all` would. It uses a repository of its own, since the fixer may have
   reconfigured the one in /workspace. Keys of the arrays start with a slash, as `*` and `@` are special. #}
set -eo pipefail
export GIT_DIR={{ scratch }}-git GIT_WORK_TREE=/workspace GIT_CONFIG_NOSYSTEM=1 HOME=/nonexistent LC_ALL=C
export GIT_LITERAL_PATHSPECS=1 GIT_ALTERNATE_OBJECT_DIRECTORIES=/workspace/.git/objects
rm -rf $GIT_DIR
mkdir -p $GIT_DIR/{objects,refs,info}
echo {{ base }} >$GIT_DIR/HEAD
printf '[core]\ncheckStat=minimal\ntrustctime=false\nsafecrlf=false\n' >$GIT_DIR/config
{% if base | length == 64 %}
printf 'repositoryformatversion=1\n[extensions]\nobjectformat=sha256\n' >>$GIT_DIR/config
{% endif %}
echo '* !diff' >$GIT_DIR/info/attributes
cp -p {{ index }} $GIT_DIR/index

declare -A lfs chosen
while IFS= read -rd '' path; do lfs[/$path]=1; done <{{ scratch }}-lfs
while IFS= read -rd '' path; do
  chosen[/$path]=1
  {# What is shown is the pointer, so it can be read back. #}
  [[ -z ${lfs[/$path]} ]] || { git update-index --no-skip-worktree -- "$path"; lfs[/$path]=; }
done <{{ scratch }}-shown

{# The fixer's own index says what it meant by `git add --force`, `git rm --cached` or `--renormalize`.
   The contents still come from the files. #}
: >$GIT_DIR/staged
if [[ -f .git/index ]]; then
  GIT_INDEX_FILE=/workspace/.git/index git diff-index --cached -z --no-renames --diff-filter=ADMT \
    --ignore-submodules {{ base }} >$GIT_DIR/staged 2>/dev/null || true
fi
while IFS=' ' read -rd '' _ mode _ blob _ && IFS= read -rd '' path; do
  chosen[/$path]=1
  [[ -n ${lfs[/$path]} ]] || printf '%s %s\t%s\0' "$mode" "$blob" "$path"
done <$GIT_DIR/staged >$GIT_DIR/entries
[[ ! -s $GIT_DIR/entries ]] || git update-index -z --index-info <$GIT_DIR/entries

git add --update
{
  git ls-files -z --others --exclude-standard --exclude-from={{ scratch }}-ignored
  {# Files of the tree being shown stay in the patch even if they are ignored. #}
  xargs -0 -r git ls-files -z --others -- <{{ scratch }}-shown
} >$GIT_DIR/new
{# A name that ends in a slash is another repository. #}
{ grep -azv '/$' $GIT_DIR/new || true; } | git update-index --add --replace -z --stdin
