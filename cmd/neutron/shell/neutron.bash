# Completion for neutron in bash.
_neutron() {
	local word meaning last= words=() typed=
	COMPREPLY=()
	# bash splits --flag=value in three, and replaces only the value.
	for word in "${COMP_WORDS[@]:1:COMP_CWORD}"; do
		if [[ $last == -* && $word == = ]]; then
			typed=$last=
			words[${#words[@]}-1]=$typed
		elif [[ $last == = && $typed ]]; then
			words[${#words[@]}-1]=$typed$word
		else
			typed=
			words+=("$word")
		fi
		last=$word
	done
	while IFS=$'\t' read -r word meaning; do
		COMPREPLY+=("${word#"$typed"}")
	done < <(command neutron __complete "${words[@]}" 2>/dev/null)
}
complete -o default -F _neutron neutron
