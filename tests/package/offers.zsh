# Types a line and a tab into an interactive zsh, and prints the line as that leaves it.
# Usage: zsh -f offers.zsh COMPLETION-FOLDER LINE
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "fpath=(${(q)1} \$fpath); autoload compinit; compinit -u -d $PWD/zcompdump"
zpty -w shell 'show() { print -r -- "<""<$BUFFER>"">" }; zle -N show; bindkey -e "^T" show; print REA""DY'
zpty -r shell seen '*READY*'
zpty -n -w shell "$2"$'\t\C-T'
zpty -r shell seen '*<<*>>*'
print -r -- "${${seen##*<<}%%>>*}"
zpty -d shell
