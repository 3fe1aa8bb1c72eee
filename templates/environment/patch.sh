{# Diffs the files against the base and prints the patch's size. #}
{% include "environment/stage.sh" %}
{# A blob that was committed against its attributes reads back as another. If its file is still as it was
   checked out, the blob is put back, or every patch would carry it. #}
if [[ -n $(GIT_LITERAL_PATHSPECS=0 git ls-files '*.gitattributes') ]]; then
  declare -A before
  git diff-index --cached -z --no-renames --diff-filter=M {{ base }} >$GIT_DIR/modified
  while IFS=' ' read -rd '' old_mode mode blob _ && IFS= read -rd '' path; do
    if [[ $old_mode$mode == :100???100??? && -z ${chosen[/$path]} ]]; then
      before[/$path]="$mode $blob"
      printf '%s\0' "$path"
    fi
  done <$GIT_DIR/modified >$GIT_DIR/suspects
  mkdir {{ scratch }}-git/base
  (cd $GIT_DIR/base && GIT_WORK_TREE=$PWD GIT_INDEX_FILE=/workspace/{{ index }} git checkout-index -z --stdin) \
    <$GIT_DIR/suspects
  while IFS= read -rd '' path; do
    ! cmp -s "./$path" "$GIT_DIR/base/$path" || printf '%s\t%s\0' "${before[/$path]}" "$path"
  done <$GIT_DIR/suspects | git update-index -z --index-info
fi
write_patch() { git diff-index --cached --patch --binary --full-index "$@" {{ base }} >{{ scratch }}-patch; }
write_patch --find-renames
{# git cannot always apply its own rename where a file and a folder swap places. #}
if grep -qa '^rename from ' {{ scratch }}-patch; then
  cp {{ index }} $GIT_DIR/before
  GIT_INDEX_FILE=$GIT_DIR/before git apply --cached {{ scratch }}-patch 2>/dev/null || write_patch --no-renames
fi
wc -c <{{ scratch }}-patch
