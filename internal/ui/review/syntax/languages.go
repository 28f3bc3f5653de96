package syntax

var (
	slashes   = region{open: "//", class: Comment}
	hash      = region{open: "#", class: Comment}
	wordHash  = region{open: "#", class: Comment, afterSpace: true}
	dashes    = region{open: "--", class: Comment}
	slashStar = region{open: "/*", close: "*/", class: Comment, multiline: true, raw: true}
	luaBlock  = region{open: "--[[", close: "]]", class: Comment, multiline: true, raw: true}
	markup    = region{open: "<!--", close: "-->", class: Comment, multiline: true, raw: true}

	double       = region{open: `"`, close: `"`, class: String}
	longDouble   = region{open: `"`, close: `"`, class: String, multiline: true}
	quotedQuote  = region{open: `'"`, close: "'", class: String}
	single       = region{open: "'", close: "'", class: String}
	rawSingle    = region{open: "'", close: "'", class: String, raw: true}
	wordSingle   = region{open: "'", close: "'", class: String, raw: true, afterSpace: true}
	tripleDouble = region{open: `"""`, close: `"""`, class: String, multiline: true}
	tripleSingle = region{open: "'''", close: "'''", class: String, multiline: true}
	template     = region{open: "`", close: "`", class: String, multiline: true}
	rawBackquote = region{open: "`", close: "`", class: String, multiline: true, raw: true}

	fence   = region{open: "```", close: "```", class: String, multiline: true, raw: true}
	code    = region{open: "`", close: "`", class: String, raw: true}
	heading = region{open: "#", class: Keyword, afterSpace: true}
)

// languages lists each one's regions with the longer of two like openings first.
var languages = []Language{
	{
		files:   ".go",
		regions: []region{slashes, slashStar, double, single, rawBackquote},
		keywords: " break case chan const continue default defer else fallthrough for func go goto if import interface map package " +
			"range return select struct switch type var nil true false iota ",
	},
	{
		files:   ".c .h .cc .cpp .cxx .hh .hpp .m .mm .cu",
		regions: []region{slashes, slashStar, double, single},
		keywords: " auto bool break case catch char class const constexpr continue default define delete do double else endif enum " +
			"extern false float for goto if ifdef ifndef include inline int long namespace new nullptr operator override private " +
			"protected public return short signed sizeof static struct switch template this throw true try typedef typename " +
			"union unsigned using virtual void volatile while NULL ",
	},
	{
		files:   ".js .jsx .mjs .cjs .ts .tsx .mts .cts",
		regions: []region{slashes, slashStar, double, single, template},
		keywords: " as async await break case catch class const continue default delete do else enum export extends false finally for " +
			"from function if implements import in instanceof interface let new null of private protected public readonly return " +
			"static super switch this throw true try type typeof undefined var void while yield ",
	},
	{
		files:   ".py .pyi .bzl .bazel",
		regions: []region{hash, tripleDouble, tripleSingle, double, single},
		keywords: " and as assert async await break class continue def del elif else except finally for from global if import in is " +
			"lambda nonlocal not or pass raise return try while with yield None True False ",
	},
	{
		files:   ".rs",
		regions: []region{slashes, slashStar, quotedQuote, longDouble},
		keywords: " as async await break const continue crate dyn else enum extern false fn for if impl in let loop match mod move mut " +
			"pub ref return self Self static struct super trait true type unsafe use where while ",
	},
	{
		files:   ".java .kt .kts .scala .cs .swift .dart .groovy .gradle .proto",
		regions: []region{slashes, slashStar, tripleDouble, double, single},
		keywords: " abstract async await boolean break case catch class const continue def default do double else enum extends " +
			"extension false final finally float for foreach fun func guard if implements import in int interface internal let " +
			"long namespace new nil null object override package private protected protocol public return sealed static struct " +
			"super switch this throw throws true try using val var void when while ",
	},
	{
		files:   ".rb .rake .ex .exs gemfile rakefile",
		regions: []region{hash, double, single},
		keywords: " alias and begin break case class def defmodule defp do else elsif end ensure false fn for if in module next nil not " +
			"or raise require rescue return self then true unless until when while yield ",
	},
	{
		files:   ".php",
		regions: []region{slashes, slashStar, hash, double, single},
		keywords: " as break case catch class const continue echo else elseif extends false fn for foreach function if implements " +
			"namespace new null private protected public return static switch throw true try use while ",
	},
	{
		files:   ".sh .bash .zsh .fish .mk makefile .envrc",
		regions: []region{wordHash, double, rawSingle},
		keywords: " case do done elif else end endif esac exec exit export fi for function if ifdef ifeq ifneq in include local " +
			"readonly return set then trap until while ",
	},
	{
		files:    "dockerfile containerfile .dockerfile",
		regions:  []region{wordHash, double, rawSingle},
		keywords: " ADD ARG AS CMD COPY ENTRYPOINT ENV EXPOSE FROM HEALTHCHECK LABEL RUN SHELL USER VOLUME WORKDIR ",
	},
	{
		files:    ".lua",
		regions:  []region{luaBlock, dashes, double, single},
		keywords: " and break do else elseif end false for function goto if in local nil not or repeat return then true until while ",
	},
	{
		files:   ".sql",
		regions: []region{dashes, slashStar, rawSingle, double},
		keywords: " add all alter and as begin between by case column commit constraint create default delete distinct drop else end " +
			"exists foreign from grant group having in index inner insert into is join key left like limit not null on or order " +
			"primary references select set table then union unique update values view when where with ",
		anyCase: true,
	},
	{
		files:    ".json .jsonc .jsonl",
		regions:  []region{slashes, slashStar, double},
		keywords: " true false null ",
		keyEnd:   ":",
	},
	{
		files:    ".yml .yaml",
		regions:  []region{wordHash, double, wordSingle},
		keywords: " true false null ",
		keyEnd:   ":",
	},
	{
		files:    ".toml .ini .cfg .conf .env .properties .tf .hcl .gitignore .gitattributes .gitmodules",
		regions:  []region{wordHash, tripleDouble, double, wordSingle},
		keywords: " true false ",
		keyEnd:   "=",
	},
	{
		files:    ".css .scss .less",
		regions:  []region{slashStar, double, single},
		keywords: " important import media ",
		keyEnd:   ":",
	},
	{
		files:   ".html .htm .xml .svg .vue .svelte",
		regions: []region{markup, double},
		tags:    true,
	},
	{
		files:   ".md .markdown",
		regions: []region{markup, fence, code, heading},
		prose:   true,
	},
}
