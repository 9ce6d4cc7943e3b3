// The allow-lists of node types and operations. A name that is absent gets the cautious answer.

const toSet = (names: string) => new Set(names.split(/\s+/));

/** Built-in nodes that pass each input item on with its fields. */
export const PASS_THROUGH_TYPES = toSet(`noOp if switch filter merge wait splitInBatches sort limit
	removeDuplicates compareDatasets respondToWebhook stopAndError executionData timeSaved stickyNote`);

/** Built-in nodes that compute their output from their input, and reach nothing outside the execution. */
export const TRANSFORM_TYPES = PASS_THROUGH_TYPES.union(
	toSet(`set splitOut aggregate summarize itemLists renameKeys dateTime crypto html htmlExtract markdown
	xml compression editImage convertToFile extractFromFile spreadsheetFile moveBinaryData readPDF iCal jwt
	totp form`),
);

/** Built-in nodes that change one field of each item and keep the others. */
export const FIELD_EDITOR_TYPES = toSet('renameKeys crypto markdown editImage');

/** Built-in nodes whose output for an item depends on the item's content. */
export const ROUTING_TYPES = toSet('if switch filter');

/** Built-in nodes that drop items on purpose. */
export const FILTERING_TYPES = ROUTING_TYPES.union(
	toSet('limit removeDuplicates compareDatasets merge splitOut itemLists'),
);

/** Built-in nodes whose result depends on all items of the batch. */
export const WHOLE_BATCH_TYPES = toSet('aggregate summarize sort limit compareDatasets');

/** Built-in nodes that only read, whatever their parameters. */
export const READ_TYPES = toSet(`rssFeedRead readBinaryFile readBinaryFiles hackerNews coinGecko
	openThesaurus openWeatherMap quickChart`);

/** AI root nodes that cannot have tools. */
export const AI_READ_TYPES = toSet(
	'chainLlm chainSummarization informationExtractor sentimentAnalysis textClassifier',
);

/** Operations of built-in app nodes that only read. `findOneAndUpdate` shows why most are whole names. */
export const READ_OPERATION =
	/^((get|list|search|lookup|download|read)([A-Z]\w*)?|select|find|count|history|info|row(Not)?Exists)$/;

/** Built-in nodes with an Execute Query operation that takes SQL. */
export const SQL_TYPES = toSet(
	'postgres mySql microsoftSql oracleDatabase snowflake crateDb questDb timescaleDb',
);

/** Built-in nodes that can do any amount of work before they fail. */
export const MULTI_STEP_TYPES = toSet(`executeWorkflow executeCommand ssh code function functionItem
	aiTransform messageAnAgent`);
