/* The coding agents that cordon supports: each one's tools, hook format and settings files. */
#pragma once

#include <stdbool.h>

enum tool_kind {
	TOOL_SHELL,
	TOOL_FOREIGN_SHELL, /* runs commands in a language that the rewrite does not speak */
	TOOL_READ,
	TOOL_SEARCH, /* reads every file below a folder */
	TOOL_WRITE,
	TOOL_PATCH, /* the field is a patch that names the files to write */
};

struct agent_tool {
	const char *name;
	enum tool_kind kind;
	const char *field; /* the input field that holds the command or the path */
	bool optional;	   /* the tool may be called without it */
};

struct agent {
	const char *name;
	const char *title;
	const char *event;	      /* the hook event that fires before a tool runs */
	const char *input_key;	      /* the reply's field for the changed input */
	const char *settings;	      /* the file that takes the hook, relative to the root */
	const char *shared_settings;  /* another that it reads there, or NULL */
	const char *user_settings;    /* the one for --user, relative to its own folder */
	const char *managed_settings; /* the one for --managed */
	const char
		*more_managed_settings; /* patterns of others like it, colon-separated; or NULL */
	const char *install_note;	/* printed after --install */
	const struct agent_tool *tools; /* up to a NULL name */

	/*
	 * The variable that holds the folder in which the agent was started. NULL for an agent that
	 * runs its hooks in that folder. The event's "cwd" will not do, since the model can change
	 * it.
	 */
	const char *project_variable;
	/*
	 * Names a program that is handed each command after the agent's rules; NULL if it has none.
	 */
	const char *prefix_variable;
	const char *session_variable; /* holds the conversation's id for that program */
	/* A command that the agent carries out itself, unless the text was rewritten; or NULL. */
	const char *own_command;
	/* These two are protected under this agent alone, since other work often needs them: */
	const char *start_up_file;   /* a name at the project's top that it obeys, or NULL */
	const char *nested_settings; /* a folder whose hooks it runs from any depth, or NULL */
	const char *home;	     /* the agent's own folder, relative to the user's home */
	const char *home_variable;   /* moves that folder, or NULL */
	const char *notes;	     /* folders in it that its file tools use, colon-separated */
	const char *tmp_prefix;	     /* of the folders in which it stores output for the model */
	const char *search_filter;   /* the field in which a search names the files to look at */

	bool moves_user_home;	  /* home_variable takes the place of HOME, not of its own folder */
	bool reads_main_checkout; /* in a linked work tree, it needs the hook there too */
	bool settings_comments;	  /* its JSON may hold comments */
	bool loose_paths;	  /* its file tools drop a leading @, and take URLs and %NN */
	bool needs_allow;	  /* it drops a rewrite that comes without "allow" */
	bool can_approve;	  /* "allow" spares the user a question */
	bool keeps_folder;	  /* cd lasts from one command to the next */
	bool has_rules;		  /* tools/hook/rules.h reads its deny and ask rules */
};

/* Ends with a row that has no name. */
extern const struct agent agents[];

/* NULL if there is none of that name. */
const struct agent *agent_find(const char *name);
const struct agent_tool *agent_find_tool(const struct agent *agent, const char *name);
/* The agent's own folder, to free. */
char *agent_home(const struct agent *agent, const char *user_home);
