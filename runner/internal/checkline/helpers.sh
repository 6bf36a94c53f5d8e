# The functions that a check's guards call. Most take $? first and return it, so that the check sees no change.
coppice_jobs= coppice_excused= coppice_code=

# A subshell fails the whole check by a signal to the main shell.
trap 'coppice_stop "${coppice_code:-$?}"' USR1
coppice_stop() { case $- in *e*) exit $(($1 ? $1 : 1)) ;; esac; }

coppice_return() { return "$1"; }

coppice_say() { printf 'failed with status %s: %s\n' "$1" "$2" >&2; }

coppice_fail() {
	case $1,$coppice_excused,$- in [1-9]*,,*e*)
		coppice_say "$1" "$2"
		coppice_code=$1
		kill -USR1 $$ 2>/dev/null || :
		exit "$1"
		;;
	esac
	return "$1"
}

# Status 1 is an answer, and so is 123, which xargs makes of it.
coppice_answer() {
	case $1 in 1 | 123) return "$1" ;; esac
	coppice_fail "$@"
}

# The check's PATH may lack the standard programs.
coppice_tool() { PATH=${PATH-}:/usr/bin:/bin command "$@"; }

# Output is held in files, to tell a silent answer from a failure.
coppice_hold() {
	coppice_held=$(coppice_tool mktemp -d "${TMPDIR:-/tmp}/coppice-check.XXXXXX") || coppice_fail $? mktemp
	return "$1"
}

coppice_release() {
	coppice_judge=coppice_answer
	if [ -s "$coppice_held/out" ] || [ -s "$coppice_held/err" ]; then
		coppice_judge=coppice_fail
		coppice_tool cat "$coppice_held/out"
		coppice_tool cat "$coppice_held/err" >&2
	fi
	coppice_tool rm -rf "$coppice_held"
	"$coppice_judge" "$@"
}

# Between these two, the commands of a function may fail.
coppice_excuse() { coppice_excused=x$coppice_excused; return "$1"; }
coppice_resume() { coppice_excused=${coppice_excused#x}; return "$1"; }

coppice_cleanup() { set +e; return "$1"; }

coppice_started() { coppice_jobs="$coppice_jobs $!"; eval "coppice_job_$!=\$2"; return "$1"; }

# A job that the check itself ended, with status 143, has not failed.
coppice_wait() {
	eval "set -- $coppice_jobs"
	coppice_jobs=
	for coppice_job; do
		wait "$coppice_job" || {
			set -- $?
			[ "$1" != 143 ] || continue
			eval "coppice_say $1 \"\$coppice_job_$coppice_job\""
			return "$1"
		}
	done
}
