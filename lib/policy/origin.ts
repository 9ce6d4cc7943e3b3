/** The run of a node that made a claim or reported a failure. */
export interface Origin {
	workflowId?: string;
	workflowName?: string;
	executionId?: string;
	executionUrl?: string;
	node?: string;
	/** Whether it ran from the editor. */
	manual: boolean;
	/** For a claim, a digest of the host and credential of each of its calls. */
	destinations?: string[];
}
