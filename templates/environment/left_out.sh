{# Lists what has changed since the workspace was reset, yet is not staged. A letter gives each path's kind. #}
{% include "environment/stage.sh" %}
changed() {
  find . -mindepth 1 -name .git -prune -o -cnewer {{ since }} \
    \( ! -type d -printf 'F%P\0' -o -empty -printf 'E%P/\0' \) 2>/dev/null || true
}
{
  {# Files, and empty folders. #}
  comm -z -23 <(changed | sort -z) <(git ls-files -z | sed -z 's/^/F/' | sort -z)
  {# Other repositories. #}
  sed -zn 's|^\(.*\)/$|R\1|p' $GIT_DIR/new
  {# LFS files that were edited or deleted. #}
  for path in "${!lfs[@]}"; do
    [[ -z ${lfs[$path]} || ( -f .$path && ! .$path -nt {{ since }} ) ]] || printf 'L%s\0' "${path#/}"
  done
  {# Submodules, since deleting a file changes only its folder. #}
  git ls-files -z --stage | sed -zn 's/^160000 [^\t]*\t//p' | while IFS= read -rd '' path; do
    [[ -z $(find "./$path" -type d -cnewer {{ since }} -print -quit) ]] || printf 'S%s\0' "$path"
  done
  {# Staged files that ask for a filter. #}
  git diff-index --cached -z --name-only --no-renames --diff-filter=AM {{ base }} |
    git check-attr --cached -z --stdin filter |
    while IFS= read -rd '' path && read -rd '' _ && read -rd '' filter; do
      [[ $filter == unspecified || $filter == unset || -n ${lfs[/$path]+shown} ]] || printf 'U%s\0' "$path"
    done
} >{{ scratch }}-left-out
