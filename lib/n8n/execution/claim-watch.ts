import type { IExecuteFunctions, IRun } from 'n8n-workflow';
import { getClaimRegion } from '../../core/analyzer/claim-region.ts';
import { isLoopNode } from '../../core/analyzer/workflow-graph.ts';
import { isClaimNode, type WorkflowNode } from '../../core/analyzer/workflow-json.ts';
import { getClaimRef, getKeyId } from '../../core/idempotency/item-refs.ts';
import type { Database } from '../../store/database.ts';
import { extendLeases } from '../../store/keys.ts';
import { postgresCredential } from '../connect.ts';
import { getExecutionData } from '../internals/engine.ts';
import { getExecutionAnalysis, getWorkflowGraph } from './analysis.ts';
import { settleClaims, type OpenClaim } from './claim-settlement.ts';
import { findNodesBeforeEffects, guardAgainstRetry } from './retry-guard.ts';
import { ExecutionSupervisor } from './supervisor.ts';

const MIN_RENEWAL_MS = 100;
/** Keeps the interval below the largest that a timer accepts. */
const MAX_RENEWAL_MS = 3_600_000;
/** n8n reports nothing when a waiting execution is stopped or deleted, so its leases cannot last for ever. */
const MAX_STORED_WAIT_SECONDS = 365 * 86_400;
/** For a wait on a webhook or a form that has no time limit. */
const INDEFINITE_WAIT_SECONDS = 7 * 86_400;

const watches = new WeakMap<object, ClaimWatch>();

const getCredentialId = (node: WorkflowNode) => node.credentials?.[postgresCredential.name]?.id;

/** The claims that one execution holds. It renews their leases while it runs, and settles them when it ends. */
export class ClaimWatch {
	readonly #context: IExecuteFunctions;
	/** By key ID. */
	readonly #open = new Map<string, OpenClaim>();
	readonly #claimNodes = new Set<WorkflowNode>();
	#renewal?: { timer: NodeJS.Timeout; intervalMs: number };
	#isRenewing = false;
	#hasEnded = false;

	/** The execution's watch. After a stored wait, it takes on the earlier claims that are stored in `db`. */
	static get(context: IExecuteFunctions, db: Database): ClaimWatch {
		const watch = watches.getOrInsertComputed(
			getExecutionData(context),
			() => new ClaimWatch(context),
		);
		watch.#adoptEarlierClaims(context, db);
		return watch;
	}

	/** Whether this process keeps the key's lease from expiring. */
	static renewsLease(context: IExecuteFunctions, keyId: string): boolean {
		const watch = watches.get(getExecutionData(context));
		return watch !== undefined && watch.#open.has(keyId);
	}

	private constructor(context: IExecuteFunctions) {
		this.#context = context;
		ExecutionSupervisor.get(context).onEnd((run) => this.#end(run));
	}

	addClaim(claim: OpenClaim): void {
		this.#addClaimNode(claim.node);
		this.#open.set(claim.id, claim);
		const intervalMs = Math.min(
			Math.max((claim.leaseSeconds * 1000) / 3, MIN_RENEWAL_MS),
			MAX_RENEWAL_MS,
		);
		if (this.#hasEnded || intervalMs >= (this.#renewal?.intervalMs ?? Infinity)) return;
		clearInterval(this.#renewal?.timer);
		this.#renewal = {
			intervalMs,
			timer: setInterval(() => void this.#renewLeases(), intervalMs).unref(),
		};
	}

	getClaim(id: string, token?: string): OpenClaim | undefined {
		const claim = this.#open.get(id);
		return claim && (token ?? claim.token) === claim.token ? claim : undefined;
	}

	/** Forgets a claim that a node has settled. */
	removeClaim(id: string, token?: string): void {
		if (this.getClaim(id, token)) this.#open.delete(id);
	}

	#addClaimNode(node: WorkflowNode): void {
		if (this.#claimNodes.has(node)) return;
		this.#claimNodes.add(node);
		const { nodes, enclosingLoops } = getClaimRegion(getWorkflowGraph(this.#context), node);
		const supervisor = ExecutionSupervisor.get(this.#context);
		const innerLoops = nodes.filter((each) => isLoopNode(each) && !enclosingLoops.includes(each));
		supervisor.watchLoops([...innerLoops, ...enclosingLoops]);
		supervisor.keepLoopsRunning(
			innerLoops.map(({ name }) => name),
			(name) => this.#loopsOverClaims(name),
		);
		supervisor.keepLoopsRunning(enclosingLoops.map(({ name }) => name));
	}

	/** Whether each item of a loop has its own claim. A loop over one item's alternatives may end early on purpose. */
	#loopsOverClaims(name: string): boolean {
		const { execution, claims } = getExecutionAnalysis(this.#context);
		execution.indexRuns([name]);
		const inputs = execution.getRun(name, 0)?.inputs ?? [];
		return new Set(inputs.flatMap((step) => claims.getClaims(step))).size === inputs.length;
	}

	#adoptEarlierClaims(context: IExecuteFunctions, db: Database): void {
		const { execution } = getExecutionAnalysis(context);
		const current = context.getExecuteData().node.name;
		const credentialId = getCredentialId(context.getExecuteData().node);
		for (const node of execution.workflow.nodes) {
			if (
				this.#claimNodes.has(node) ||
				!isClaimNode(node) ||
				getCredentialId(node) !== credentialId
			)
				continue;
			if (node.name !== current && execution.getTasks(node.name).length === 0) continue;
			this.#addClaimNode(node);
			for (const run of execution.getTasks(node.name).keys()) {
				for (const { item, note } of execution.getSteps({
					previousNode: node.name,
					previousNodeRun: run,
				})) {
					const ref = note?.claimed && getClaimRef(item);
					if (!ref || !ref.token) continue;
					const { leaseSeconds = 900, confirmsElsewhere } = note;
					this.addClaim({
						id: getKeyId(ref),
						token: ref.token,
						db,
						node,
						leaseSeconds,
						confirmsElsewhere,
					});
				}
			}
		}
	}

	async #renewLeases(): Promise<void> {
		if (this.#isRenewing) return;
		this.#isRenewing = true;
		await this.#extendLeases(0).catch(({ message }: Error) =>
			this.#context.logger.warn(
				`The leases of this execution's claims were not renewed: ${message}`,
			),
		);
		this.#isRenewing = false;
	}

	async #extendLeases(extraSeconds: number): Promise<void> {
		for (const [db, claims] of Map.groupBy(this.#open.values(), (claim) => claim.db))
			await extendLeases(
				db,
				claims.map(({ id, token, leaseSeconds }) => ({
					id,
					token,
					seconds: leaseSeconds + extraSeconds,
				})),
			);
	}

	async #end({ status, waitTill }: IRun): Promise<void> {
		this.#hasEnded = true;
		clearInterval(this.#renewal?.timer);
		if (status === 'waiting') {
			const seconds = Math.max((new Date(waitTill ?? 0).getTime() - Date.now()) / 1000, 0);
			await this.#extendLeases(
				seconds > MAX_STORED_WAIT_SECONDS ? INDEFINITE_WAIT_SECONDS : seconds,
			);
			return;
		}
		const graph = getWorkflowGraph(this.#context);
		for (const node of status === 'success' ? [] : this.#claimNodes) {
			const { nodes, effects, enclosingLoops } = getClaimRegion(graph, node);
			const loops = enclosingLoops.map(({ name }) => name);
			guardAgainstRetry(
				this.#context,
				node.name,
				findNodesBeforeEffects(graph, nodes, effects),
				loops,
			);
		}
		for (const [db, claims] of Map.groupBy(this.#open.values(), (claim) => claim.db))
			await settleClaims(this.#context, db, claims, status === 'success');
	}
}
