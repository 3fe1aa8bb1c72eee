{# Prints the C library, then a line for each copy of a tool that runs. #}
getconf GNU_LIBC_VERSION 2>/dev/null
try() {
  local program=$2 said
  said=$({{ version }} 2>&1) && said=${said::500} && printf '%s\t%s\t%s\n' "$1" "$program" "${said//[$'\n\t']/ }"
}
try default "$(type -P {{ name }})"
while read -r program; do try other "$program"; done < <(exec 2>/dev/null
{{ others }}
)
true
