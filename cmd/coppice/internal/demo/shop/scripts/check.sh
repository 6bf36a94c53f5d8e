# Checks the shop's sources. It pauses after each step, so that you can watch it run.

no_markers() { ! grep -rn '^<<<<<<< ' src test index.html; }

whole_cents() { ! grep -n 'price: [0-9]*\.' src/catalog.js; }

imports_resolve() {
  for file in src/*.js test/*.js; do
    for path in $(sed -n 's/^import .* from "\(\.[^"]*\)".*/\1/p' "$file"); do
      test -f "${file%/*}/$path" || { echo "$file imports $path, which is missing"; return 1; }
    done
  done
}

page_files_exist() {
  for path in $(sed -n 's/^ *<[a-z].* src="\([^"]*\)".*/\1/p' index.html); do
    test -f "$path" || { echo "index.html needs $path, which is missing"; return 1; }
  done
}

step() {
  "$1" || { echo "FAIL  $2"; exit 1; }
  echo "ok    $2"
  sleep "${CHECK_PAUSE:-0.5}"
}

step no_markers "no conflict markers"
step imports_resolve "every import resolves"
step whole_cents "prices are whole cents"
step page_files_exist "the page's files exist"
echo "4 checks passed"
