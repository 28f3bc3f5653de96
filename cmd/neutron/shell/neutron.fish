# Completion for neutron in fish.
function __neutron_complete
	set -l words (commandline -opc)
	set -l typed (commandline -ct)
	set -l found (command neutron __complete $words[2..-1] "$typed" 2>/dev/null)
	if set -q found[1]
		printf '%s\n' $found
	else
		__fish_complete_path "$typed"
	end
end
complete -c neutron -f -a '(__neutron_complete)'
