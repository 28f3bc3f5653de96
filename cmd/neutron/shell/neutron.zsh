#compdef neutron
# Completion for neutron in zsh.
_neutron() {
	local -a found
	local word meaning
	command neutron __complete "${(@Q)words[2,CURRENT]}" 2>/dev/null | while IFS=$'\t' read -r word meaning; do
		found+=("$word${meaning:+:$meaning}")
	done
	if (( $#found )); then
		_describe neutron found
	else
		_files
	fi
}
if [[ $funcstack[1] == _neutron ]]; then
	_neutron "$@"
else
	compdef _neutron neutron
fi
