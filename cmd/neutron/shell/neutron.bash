# Completion for neutron in bash.
_neutron() {
	local word meaning
	COMPREPLY=()
	while IFS=$'\t' read -r word meaning; do
		COMPREPLY+=("$word")
	done < <(command neutron __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _neutron neutron
