package review

// hints takes pairs of a key and what it does.
func hints(pairs ...string) row {
	var r row
	for i := 0; i < len(pairs); i += 2 {
		r = join(r, strong(accent, " "+pairs[i]), in(quiet, " "+pairs[i+1]+" "))
	}
	return r
}

func (m *model) footer() []row {
	said, keys := m.notice, m.keys()
	switch {
	case m.prompt != nil:
		said, keys = m.prompt.question, m.prompt.keys()
	case m.job != nil:
		said, keys = []item{prose(normal, "%s…", m.job.doing)}, hints("esc", "cancel")
	case m.search != nil:
		said, keys = []item{prose(normal, "Searching…")}, hints("esc", "stop")
	case said == nil && m.pollErr != nil:
		said = failure("The queue cannot be read", m.pollErr)
	}
	rows, _ := m.brief(said)
	if m.prompt != nil && m.prompt.field != nil {
		rows = append(rows, hang(strong(accent, "> "), false, m.prompt.field.rows(m.layout.width-2, m.height/5))...)
	}
	if rows = hang(in(normal, " "), true, rows); len(rows) > 0 {
		rows = append([]row{rule(nil, false, nil, m.width)}, rows...)
	}
	return append(rows, keys)
}

// brief gives each paragraph its share of the footer, so that a long cause
// cannot push out the question or the hint.
func (m *model) brief(said []item) (rows []row, cut bool) {
	for i := range said {
		part := layout{width: m.layout.width}.paragraph(&said[i])
		if most := max(m.height/2/len(said), 2); len(part) > most {
			part, cut = append(part[:most-1], join(part[most-1], in(quiet, "…")).fit(m.layout.width)), true
		}
		rows = append(rows, part...)
	}
	return rows, cut
}

// keys lists the most useful keys, as many as fit.
func (m *model) keys() row {
	if m.help != nil {
		return hints("esc", "back")
	}
	var offers []string
	if p := m.current(); p != nil {
		switch e := m.queue[m.selected]; {
		case !e.State.Open(), p.shown == nil:
		case e.stale():
			offers = []string{"r", "refresh", "x", "reject", "c", "comment"}
		case p.narrowed():
			offers = []string{"a", "approve the rest", "A", "and apply", "space", "leave out", "D", "take all"}
		case p.readyToApply():
			offers = []string{"A", "apply", "x", "reject", "c", "comment"}
		default:
			offers = []string{"a", "approve", "A", "and apply", "x", "reject", "space", "leave out", "c", "comment"}
		}
		offers = append(offers, "]/[", "hunk", "/", "search", "s", "side by side")
	}
	always := hints("?", "help", "q", "quit")
	for len(offers) > 0 && hints(offers...).width()+always.width() > m.width {
		offers = offers[:len(offers)-2]
	}
	return spread(hints(offers...), always, m.width)
}
